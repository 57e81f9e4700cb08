package attach

import "strings"

const inlinePrefix = "inline/"

// Inline names one of a principal's inline policies, which have no ARN. ForceDetach
// can "detach" one, which deletes it. Nothing else changes one, and nothing makes one.
func Inline(name string) Policy { return Policy(inlinePrefix + name) }

// IsInline reports whether the policy was named by Inline.
func (p Policy) IsInline() bool { return strings.HasPrefix(string(p), inlinePrefix) }
