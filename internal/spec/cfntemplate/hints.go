package cfntemplate

import (
	"errors"
	"fmt"
	"regexp"
)

// commonMistakes come from pasting and editing. The parser's own message does not name them.
var commonMistakes = []struct {
	pattern *regexp.Regexp
	// isJSON limits a mistake to JSON, or to YAML; nil is both.
	isJSON *bool
	says   string
}{
	{regexp.MustCompile("(?m)^```"), nil, "is a Markdown fence; remove it"},
	{regexp.MustCompile(`(?m)^[ -]*(\S+:)?\x{a0}`), nil, "has a non-breaking space; use a plain one"},
	{regexp.MustCompile(`(?m)^[ \t]*/[/*]`), nil, "is a comment that neither JSON nor YAML has; remove it"},
	{regexp.MustCompile(`(?m)^ *\t`), new(false), "is indented with a tab; use spaces"},
	{regexp.MustCompile(`,\s*[}\]]`), new(true), "ends a list or a map with a comma; remove it"},
}

var looksLikeJSON = regexp.MustCompile(`^\s*\{\s*"`)

// addHint adds to a fault the mistake that is near it, if there is one.
func addHint(text []byte, err error) error {
	const reach = 2 // lines; a parser often notices a mistake only after it
	fault, ok := errors.AsType[*Error](err)
	if !ok || fault.Line == 0 {
		return err
	}
	from := offsetOfLine(text, fault.Line-reach)
	near := text[from:offsetOfLine(text, fault.Line+reach+1)]
	for _, mistake := range commonMistakes {
		if at := mistake.pattern.FindIndex(near); at != nil && (mistake.isJSON == nil || *mistake.isJSON == looksLikeJSON.Match(text)) {
			return &Error{fault.File, fault.Line, fmt.Sprintf("%s (line %d %s)", fault.Message, lineAt(text, from+at[0]), mistake.says)}
		}
	}
	return err
}

func offsetOfLine(text []byte, line int) (offset int) {
	for ; line > 1 && offset < len(text); offset++ {
		if text[offset] == '\n' {
			line--
		}
	}
	return offset
}
