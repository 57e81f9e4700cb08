package inventory

import (
	"strings"

	"github.com/policylatch/policylatch/internal/core/attach"
)

// Spells reports whether a POLICY argument can mean the policy. It is an ARN, a
// name or PATH/NAME, in which "*" stands for any text.
func Spells(text string, policy attach.Policy) bool {
	matches := func(pattern, value string) bool { return attach.Patterns{pattern}.Match(value) }
	switch {
	case strings.HasPrefix(text, "arn:") && (!policy.IsReference() || strings.Contains(text, ":iam::aws:")):
		return matches(text, string(policy))
	case strings.HasPrefix(text, "arn:"):
		// A reference stands for the policy of that path and name in any account.
		given := attach.Policy(text)
		text = given.Path() + given.Name()
	case strings.Contains(text, "/"):
		text = "/" + strings.TrimPrefix(text, "/")
	default:
		return matches(text, policy.Name())
	}
	return matches(text, policy.Path()+policy.Name())
}
