package model

import (
	"fmt"
	"slices"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

// Target is a principal by its true name, or a permission set by its ARN.
type Target struct {
	Kind awssim.Kind
	Name string
}

func (t Target) String() string { return string(t.Kind) + " " + t.Name }

// Attachment is one policy, written as awssim writes it, on one target.
type Attachment struct {
	Target Target
	Policy string
}

func (a Attachment) String() string { return a.Policy + " on " + a.Target.String() }

// Purpose is what a resource is for.
type Purpose int

// The purposes.
const (
	// Policies puts a list of policies on one target.
	Policies Purpose = iota
	// Principals puts one policy on a list of principals.
	Principals
	Boundary
	ForceDetach
)

// Declaration is what a resource means, however its properties spell it.
type Declaration struct {
	Purpose  Purpose
	Targets  []Target
	Policies []string
	// IfAlreadyAttached is Keep, Adopt or Fail. Empty is Keep.
	IfAlreadyAttached string
	Exclusive         bool
	// Except holds the policies, or for Principals the names, that Exclusive spares.
	Except      []string
	NoProvision bool
}

func (d Declaration) String() string {
	text := fmt.Sprint([]string{"policies", "principals", "boundary", "force-detach"}[d.Purpose], " ", d.Policies, " on ", d.Targets, " ", d.IfAlreadyAttached)
	if d.Exclusive {
		text += fmt.Sprint(" exclusive except ", d.Except)
	}
	if d.NoProvision {
		text += " unprovisioned"
	}
	return text
}

func (d Declaration) attachments() []Attachment {
	var all []Attachment
	for _, target := range d.Targets {
		for _, policy := range d.Policies {
			all = append(all, Attachment{target, policy})
		}
	}
	return all
}

func (d Declaration) covers(target Target) bool { return slices.Contains(d.Targets, target) }

func (d Declaration) attaches() bool { return d.Purpose == Policies || d.Purpose == Principals }

func (d Declaration) names(a Attachment) bool {
	return d.attaches() && d.covers(a.Target) && slices.Contains(d.Policies, a.Policy)
}

// reaches reports whether the declaration is exclusive over the attachment.
func (d Declaration) reaches(a Attachment) bool {
	switch {
	case !d.Exclusive:
		return false
	case d.Purpose == Principals:
		return a.Target.Kind != awssim.PermissionSetKind && d.Policies[0] == a.Policy && !slices.Contains(d.Except, a.Target.Name)
	}
	return d.covers(a.Target) && !slices.Contains(d.Except, a.Policy)
}

// adopts reports whether the declaration's end takes with it a policy that was there before it.
func (d Declaration) adopts(a Attachment) bool {
	return d.names(a) && d.IfAlreadyAttached == "Adopt"
}

func (d Declaration) sameSet(other Declaration) bool {
	mine, theirs := d.attachments(), other.attachments()
	if d.Purpose == ForceDetach {
		return slices.Equal(d.Targets, other.Targets)
	}
	return len(mine) == len(theirs) && !slices.ContainsFunc(mine, func(a Attachment) bool { return !slices.Contains(theirs, a) })
}
