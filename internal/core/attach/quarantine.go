package attach

import "strings"

// QuarantineName begins the name of each version of the policy with which AWS
// restricts a principal whose key has leaked (assumption quarantine).
const QuarantineName = "AWSCompromisedKeyQuarantine"

// IsQuarantine reports whether this is one of those policies.
func (p Policy) IsQuarantine() bool {
	return strings.Contains(strings.ToLower(string(p)), ":iam::aws:policy/"+strings.ToLower(QuarantineName))
}
