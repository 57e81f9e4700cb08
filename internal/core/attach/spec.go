package attach

import "slices"

// Purpose says what a resource does to its targets.
type Purpose string

// The purposes.
const (
	// Attachments puts the policies on the targets.
	Attachments Purpose = "attachments"
	// Boundary makes the one policy the target's permissions boundary.
	Boundary Purpose = "boundary"
	// ForceDetach clears a principal of its policies when the resource is deleted.
	ForceDetach Purpose = "force-detach"
	// Assignments gives the targets, which are permission sets, to users and groups in accounts.
	Assignments Purpose = "assignments"
)

// IfAlreadyAttached says what becomes of a policy that was attached before any claim.
type IfAlreadyAttached string

// The choices for IfAlreadyAttached.
const (
	Keep  IfAlreadyAttached = "Keep"
	Adopt IfAlreadyAttached = "Adopt"
	Fail  IfAlreadyAttached = "Fail"
)

// Exclusivity says what else a resource detaches.
type Exclusivity string

// The kinds of exclusivity.
const (
	// Shared detaches nothing else.
	Shared Exclusivity = ""
	// OtherPolicies detaches unclaimed policies from the target. Except holds policy patterns.
	OtherPolicies Exclusivity = "policies"
	// OtherPrincipals detaches the policy from principals for which nobody
	// claims it. Except holds principal patterns.
	OtherPrincipals Exclusivity = "principals"
	// OtherAssignments deletes the unclaimed assignments of a rule's sets in its
	// accounts. Except holds patterns for users and groups.
	OtherAssignments Exclusivity = "assignments"
)

// ForceDetachTag must be "true" on a principal for ForceDetach to act.
const ForceDetachTag = "policylatch:force-detach"

// NotRemoved is the attribute that names what an exclusive resource had to leave attached.
const NotRemoved = "NotRemoved"

// Options are a resource's settings, with their defaults filled in.
type Options struct {
	IfAlreadyAttached IfAlreadyAttached `json:"ifAlreadyAttached,omitempty"`
	Exclusive         Exclusivity       `json:"exclusive,omitempty"`
	Except            Patterns          `json:"except,omitempty"`
	MaxRemovals       int               `json:"maxRemovals,omitempty"`
	// Provision is only ever true for a permission set.
	Provision     bool `json:"provision,omitempty"`
	SettleSeconds int  `json:"settleSeconds,omitempty"`
	// AutoRepair has the scheduled pass put back what goes missing.
	AutoRepair bool `json:"autoRepair,omitempty"`
	// DeleteInline has ForceDetach delete inline policies too.
	DeleteInline bool `json:"deleteInline,omitempty"`
}

// Spec is what one resource declares, in canonical form: every policy on every
// target. Neither list has repeats.
type Spec struct {
	Purpose  Purpose  `json:"purpose"`
	Targets  []Target `json:"targets,omitempty"`
	Policies []Policy `json:"policies,omitempty"`
	// Rule is set, and Policies is not, if the purpose is Assignments.
	Rule *Rule `json:"rule,omitempty"`
	Options
	// Attributes are what Fn::GetAtt gives back.
	Attributes map[string]string `json:"attributes,omitempty"`
}

// Scheduled reports whether the scheduled pass has work to do for the resource.
func (s Spec) Scheduled() bool { return s.AutoRepair || s.Rule != nil && s.Rule.Follows() }

// SameSet reports whether both declare the same attachments, however spelled
// and whatever their options.
func (s Spec) SameSet(other Spec) bool {
	return s.Purpose == other.Purpose && s.Rule.same(other.Rule) &&
		slices.Equal(sortedKeys(s.Targets), sortedKeys(other.Targets)) &&
		slices.Equal(sortedKeys(s.Policies), sortedKeys(other.Policies))
}

func sortedKeys[T interface{ Key() string }](items []T) []string {
	keys := make([]string, len(items))
	for i, item := range items {
		keys[i] = item.Key()
	}
	slices.Sort(keys)
	return keys
}
