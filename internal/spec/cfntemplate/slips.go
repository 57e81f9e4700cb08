package cfntemplate

import (
	"errors"
	"fmt"
	"regexp"
)

// slips are common mistakes from pasting and editing, which the parser's own message does not name.
var slips = []struct {
	pattern *regexp.Regexp
	// isJSON limits a slip to JSON, or to YAML; nil is both.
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

// nameSlip adds to a fault the slip that is near it, if there is one.
func nameSlip(text []byte, err error) error {
	const reach = 2 // lines; a parser often notices a slip only after it
	fault, ok := errors.AsType[*Error](err)
	if !ok {
		return err
	}
	from := offsetOfLine(text, fault.Line-reach)
	near := text[from:offsetOfLine(text, fault.Line+reach+1)]
	for _, slip := range slips {
		if at := slip.pattern.FindIndex(near); at != nil && (slip.isJSON == nil || *slip.isJSON == looksLikeJSON.Match(text)) {
			return &Error{fault.File, fault.Line, fmt.Sprintf("%s (line %d %s)", fault.Message, lineAt(text, from+at[0]), slip.says)}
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
