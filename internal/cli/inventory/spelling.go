package inventory

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/props"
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

// NoSuchPolicy is the error for a POLICY argument that spells none of the known policies.
func NoSuchPolicy(text string, known []attach.Policy) error {
	const mostEdits = 3
	given, advice := strings.ToLower(attach.Policy(text).Name()), "check its name, its path and the account"
	distance := func(policy attach.Policy) int {
		return levenshtein.ComputeDistance(given, strings.ToLower(policy.Name()))
	}
	if len(known) > 0 {
		if near := slices.MinFunc(known, func(a, b attach.Policy) int { return distance(a) - distance(b) }); distance(near) <= mostEdits {
			advice = "did you mean " + strings.TrimPrefix(near.Path(), "/") + near.Name() + "?"
		}
	}
	return fmt.Errorf("there is no policy %s; %s", props.Quote(text), advice)
}
