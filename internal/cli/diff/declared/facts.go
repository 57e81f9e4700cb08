package declared

import (
	"cmp"

	"github.com/policylatch/policylatch/internal/spec/guard"
)

// Kind says what a fact is about. Each native.Document is a Kind too, of statements.
type Kind string

// The kinds of fact that a report shows.
const (
	Policy   Kind = "policy"
	Boundary Kind = "boundary"
	// Assignment is a native one, as in "group ID in account ID".
	Assignment Kind = "assignment"
	// Rule is what a Custom::PermissionSetAssignment gives. GrantOf reads its value.
	Rule Kind = "rule"
	// Member is a group that a user is in.
	Member Kind = "member"
	// ResourcePolicy is a statement in any resource that is not IAM's own, such as a bucket's policy.
	ResourcePolicy Kind = "resource policy"
	// Setting is any other property that may bear on access, with its value.
	Setting Kind = "setting"
)

// The kinds of warning.
const (
	Failure     Kind = "failure"
	RoleDeleted Kind = "role-deleted"
	Dropped     Kind = "dropped"
)

// The kinds of fact that only the comparison reads.
const (
	exists Kind = "exists"
	// property is an item in a property of a simulated resource. Where one differs, the deploy does something.
	property Kind = "property"
	// opaque may bear on access, and cannot be shown.
	opaque Kind = "opaque"
	// input is what decides the value of a parameter or a resource that other facts refer to.
	input Kind = "input"
	// serviceToken is a rule's. The one with no value says only that the rule exists.
	serviceToken Kind = "service token"
)

// Simulated reports whether the simulator decides what comes of such a fact, since Keep, Exclusive and the order of a deploy have a say.
func (k Kind) Simulated() bool { return k == Policy || k == Boundary || k == Assignment }

// key is equal for two facts that mean the same.
type key struct {
	target string
	kind   Kind
	value  string
}

// Fact is one thing that templates declare, as they spell it. ${NAME} stands for a value that is not known.
type Fact struct {
	// Target is KIND/NAME. A name that CloudFormation generates is {LOGICAL-ID}.
	Target string
	Kind   Kind
	// Value is JSON for a statement.
	Value string
	When  *guard.Guard
}

type entry struct {
	Fact
	// by holds the cases in which each resource declares it.
	by map[string]*guard.Guard
}

// version is OLD or NEW, in one account.
type version struct {
	facts map[key]*entry
	// byTarget indexes the facts by their keys' targets, and byPolicy the attachments and boundaries by their keys' values.
	byTarget, byPolicy map[string][]*entry
	// resources holds the cases in which each exists, and retained marks those that outlive their stack.
	resources map[string]*guard.Guard
	retained  map[string]bool
	readers   []*reader
	// rules indexes the facts of that kind by their keys' targets and their principals.
	rules     map[[2]string][]*entry
	exclusive []exclusiveRule
}

func newVersion() *version {
	return &version{
		facts: map[key]*entry{}, byTarget: map[string][]*entry{}, byPolicy: map[string][]*entry{},
		resources: map[string]*guard.Guard{}, retained: map[string]bool{}, rules: map[[2]string][]*entry{},
	}
}

func orNever(g *guard.Guard) *guard.Guard { return cmp.Or(g, guard.Never) }

func (v *version) add(k key, f Fact, resource string) {
	if f.When == guard.Never {
		return
	}
	e := v.facts[k]
	if e == nil {
		e = &entry{f, map[string]*guard.Guard{}}
		v.facts[k], v.byTarget[k.target] = e, append(v.byTarget[k.target], e)
		switch k.kind {
		case Policy, Boundary:
			v.byPolicy[k.value] = append(v.byPolicy[k.value], e)
		case Rule:
			whose := [2]string{k.target, GrantOf(k.value).Principal}
			v.rules[whose] = append(v.rules[whose], e)
		}
	}
	e.When, e.by[resource] = e.When.Or(f.When), orNever(e.by[resource]).Or(f.When)
}

func (v *version) when(k key) *guard.Guard {
	if e := v.facts[k]; e != nil {
		return e.When
	}
	return guard.Never
}
