// Package attach holds the words that the rest of policylatch shares: targets,
// policies, what a resource declares, and the limits on what it may declare.
package attach

import (
	"fmt"
	"strings"
)

// Kind says what a target is.
type Kind string

// The kinds of target.
const (
	Role          Kind = "role"
	User          Kind = "user"
	Group         Kind = "group"
	PermissionSet Kind = "permission-set"
)

// Noun is the kind as a sentence spells it.
func (k Kind) Noun() string { return strings.ReplaceAll(string(k), "-", " ") }

// Target is something that policies are attached to.
type Target struct {
	Kind Kind
	// Name is a principal's name without its path, or a permission set's ARN.
	Name string
}

// Key is equal for two targets exactly when AWS takes them for the same one.
func (t Target) Key() string { return strings.ToLower(t.String()) }

// String spells the target as "role/NAME".
func (t Target) String() string { return string(t.Kind) + "/" + t.Name }

// Title spells the target for the start of a sentence: Role "NAME".
func (t Target) Title() string {
	noun := t.Kind.Noun()
	return fmt.Sprintf("%s%s %q", strings.ToUpper(noun[:1]), noun[1:], t.Name)
}

// InstanceARN is the Identity Center instance that a permission set's ARN names.
func (t Target) InstanceARN() string {
	prefix, rest, _ := strings.Cut(t.Name, ":permissionSet/")
	instance, _, _ := strings.Cut(rest, "/")
	return prefix + ":instance/" + instance
}

// MarshalText stores a target as its String.
func (t Target) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (t *Target) UnmarshalText(text []byte) error {
	kind, name, _ := strings.Cut(string(text), "/")
	switch Kind(kind) {
	case Role, User, Group, PermissionSet:
		*t = Target{Kind: Kind(kind), Name: name}
		return nil
	}
	return fmt.Errorf("%q is not a target", text)
}

// Account is where the function runs.
type Account struct {
	Partition string
	ID        string
}

// Owner is a resource in a stack.
type Owner struct {
	StackID   string `json:"stack"`
	LogicalID string `json:"resource"`
}

// StackName is the name inside the stack's id.
func (o Owner) StackName() string {
	if parts := strings.Split(o.StackID, "/"); len(parts) == 3 {
		return parts[1]
	}
	return o.StackID
}

// String spells the owner as "STACK/RESOURCE".
func (o Owner) String() string { return o.StackName() + "/" + o.LogicalID }
