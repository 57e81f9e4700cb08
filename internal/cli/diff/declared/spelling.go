package declared

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/awspolicy"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/guard"
)

// placeholder is a value that is not known, in a fact.
var placeholder = regexp.MustCompile(`\$\{[^!}][^}]*\}|\{\{resolve:.*?\}\}+`)

// IsKnown reports whether a fact's target or value is the same in every deploy.
func IsKnown(text string) bool { return !placeholder.MatchString(text) }

// spelled is an evaluated value with each string and Unknown as a fact has it.
func spelled(value any) any {
	switch v := value.(type) {
	case string:
		return cfntemplate.Escape(v)
	case cfntemplate.Unknown:
		return v.Expression
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = spelled(item)
		}
		return list
	case map[string]any:
		fields := make(map[string]any, len(v))
		for name, field := range v {
			fields[name] = spelled(field)
		}
		return fields
	}
	return value
}

// asText is a spelled string as it is, and anything else as JSON with its keys in order.
func asText(value any) string {
	if text, isText := value.(string); isText {
		return text
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // It holds only strings, lists and maps.
	return strings.TrimSpace(text.String())
}

// blanked has the length of a text, with nothing to find inside its placeholders.
func blanked(text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(part string) string { return strings.Repeat("\x00", len(part)) })
}

// fold puts a name in lower case, as IAM compares it. The names of parameters keep their case.
func fold(name string) string {
	return strings.Join(append([]string{strings.ToLower(name)}, placeholder.FindAllString(name, -1)...), "\x00")
}

// lastPart is a name without its path or the rest of its ARN. It stays whole if its beginning is not known.
func lastPart(name string) string {
	if blank := blanked(name); !strings.HasPrefix(blank, "\x00") {
		return name[strings.LastIndex(blank, "/")+1:]
	}
	return name
}

// splitList takes apart a list that is joined by commas.
func splitList(joined string) (items []string) {
	for part := range strings.SplitSeq(blanked(joined), ",") {
		if item := strings.TrimSpace(joined[:len(part)]); item != "" {
			items = append(items, item)
		}
		joined = joined[min(len(part)+1, len(joined)):]
	}
	return items
}

// policyKey is equal for the spellings of one policy. An account has one policy of a name, whatever its path.
func policyKey(policy string) string {
	name := lastPart(policy)
	_, known := awspolicy.Named(name)
	bare := !strings.HasPrefix(policy, "arn:") && !strings.HasPrefix(policy, "/")
	if offline.IsAWSManaged(attach.Policy(policy)) || bare && (known || awspolicy.LooksLikeAWS(name)) {
		return "aws/" + fold(name)
	}
	return fold(name)
}

// InCase fills in the placeholders to which a case gives a value.
func (d *Difference) InCase(text string, c guard.Case) string { return fill(d.symbols, text, c) }

func fill(symbols *cfntemplate.Symbols, text string, c guard.Case) string {
	return placeholder.ReplaceAllStringFunc(text, func(part string) string {
		if v := symbols.Find(part); v != nil && c.Value(v) != guard.Other && c.Value(v) != guard.NotGiven {
			return c.Value(v)
		}
		return part
	})
}

// Parameters names the parameters that a text rests on.
func (d *Difference) Parameters(text string) (names []string) {
	for _, part := range placeholder.FindAllString(text, -1) {
		for _, r := range d.next.readers {
			if name := r.parameters[d.symbols.Find(part)]; name != "" {
				names = append(names, name)
			}
		}
	}
	return names
}

// Observed spells an attachment or an assignment that the simulator showed, for a Change to match.
func Observed(target string, kind Kind, value string) string {
	if kind != Assignment {
		value = lastPart(value)
	}
	what, name, _ := strings.Cut(target, "/")
	return strings.ToLower(what + "/" + lastPart(name) + "\n" + string(kind) + "\n" + value)
}

// Expected is how the simulator should show a change in a case, as Observed spells it. A list
// parameter may give several values. Each pattern stands for a text that has placeholders left.
func (d *Difference) Expected(change Change, c guard.Case) (texts []string, patterns []*regexp.Regexp) {
	kind, name, _ := strings.Cut(d.InCase(change.Target, c), "/")
	for _, name := range splitList(name) {
		for _, value := range splitList(d.InCase(change.Value, c)) {
			text := Observed(kind+"/"+name, change.Kind, value)
			// The simulator's stand-in for a name is that of its parameter or its export.
			texts = append(texts, placeholder.ReplaceAllStringFunc(text, func(part string) string {
				return strings.Trim(offline.AsName(strings.TrimPrefix(part, "${import ")), "-")
			}))
			if literals := placeholder.Split(text, -1); len(literals) > 1 {
				for i, literal := range literals {
					literals[i] = regexp.QuoteMeta(strings.ToValidUTF8(strings.TrimPrefix(literal, "/"), ""))
				}
				patterns = append(patterns, regexp.MustCompile("^"+strings.Join(literals, ".*")+"$"))
			}
		}
	}
	return texts, patterns
}
