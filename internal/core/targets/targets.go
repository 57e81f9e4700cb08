// Package targets is what a round needs from a kind of target. An adapter only
// translates calls and errors; it decides nothing.
package targets

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
)

// Adapter reads and changes the targets of one service. Its errors are a
// *Refusal, or else say only that the call was interrupted.
type Adapter interface {
	// Look reads every page of what the scope asks for. A target that is not
	// found is no error: its view is Missing.
	Look(ctx context.Context, target attach.Target, scope Scope) (View, error)
	// Apply makes one change. Finding it already made is no error, or ErrAlreadyMade.
	Apply(ctx context.Context, target attach.Target, change Change) error
}

// ErrAlreadyMade is AWS's word that there was nothing to change.
var ErrAlreadyMade = errors.New("the change was already made")

// Adapters finds the adapter for each kind.
type Adapters map[attach.Kind]Adapter

// Scope is what to read. Each part costs a call.
type Scope struct {
	Identity   bool
	Policies   bool
	References bool
	Boundary   bool
	// Inline costs one more call for each inline policy.
	Inline bool
}

// Everything is all that a claim can declare.
var Everything = Scope{Identity: true, Policies: true, References: true, Boundary: true}

// With is the scope that covers both.
func (s Scope) With(other Scope) Scope {
	return Scope{
		Identity:   s.Identity || other.Identity,
		Policies:   s.Policies || other.Policies,
		References: s.References || other.References,
		Boundary:   s.Boundary || other.Boundary,
		Inline:     s.Inline || other.Inline,
	}
}

// Showing is the scope in which the policy would be listed.
func Showing(policy attach.Policy) Scope {
	return Scope{Policies: !policy.IsReference() && !policy.IsInline(), References: policy.IsReference(), Inline: policy.IsInline()}
}

// View is what AWS shows of a target. It may be some seconds old.
type View struct {
	Missing  bool
	Identity Identity
	Listing
	// Documents has one for each inline policy in the Listing.
	Documents map[attach.Policy]string
	Boundary  attach.Policy
}

// Shows reports whether the view already agrees with the change.
func (v View) Shows(change Change) bool {
	switch change.Action {
	case Attach:
		return change.Policy.In(v.Policies)
	case Detach:
		return !change.Policy.In(v.Policies)
	}
	return v.Boundary.Is(change.Policy)
}

// Identity tells a target from an earlier one of the same name.
type Identity struct {
	ID      string
	ARN     string
	Path    string
	Created time.Time
	// ForceDetach says that the principal has the force-detach tag.
	ForceDetach bool
}

// Reserved reports whether AWS alone manages this principal's policies.
func (i Identity) Reserved() bool {
	return strings.HasPrefix(i.Path, "/aws-service-role/") || strings.HasPrefix(i.Path, "/aws-reserved/")
}

// Provider reports whether this is one of policylatch's own principals.
func (i Identity) Provider() bool {
	return strings.HasPrefix(strings.ToLower(i.Path), attach.ProviderPath)
}

// Action is a kind of change.
type Action string

// The actions.
const (
	Attach Action = "attach"
	Detach Action = "detach"
	// SetBoundary with no policy removes the boundary.
	SetBoundary Action = "set-boundary"
)

// Change is one call's worth of change to a target.
type Change struct {
	Action Action        `json:"action"`
	Policy attach.Policy `json:"policy,omitempty"`
}

// Is reports whether the two are the same change.
func (c Change) Is(other Change) bool { return c.Action == other.Action && c.Policy.Is(other.Policy) }

// Scope is what must be read to verify the change.
func (c Change) Scope() Scope {
	if c.Action == SetBoundary {
		return Scope{Boundary: true}
	}
	return Showing(c.Policy)
}

// Undone says, for a failure's reason, what did not happen.
func (c Change) Undone() string {
	switch {
	case c.Action == Attach:
		return c.Policy.Name() + " was not attached"
	case c.Policy.IsInline():
		return "the inline policy " + c.Policy.Name() + " was not deleted"
	case c.Action == Detach:
		return c.Policy.Name() + " was not detached"
	case c.Policy == "":
		return "the permissions boundary was not removed"
	}
	return c.Policy.Name() + " was not set as the permissions boundary"
}

// Removes reports whether the change takes a policy or the boundary away.
func (c Change) Removes() bool { return c.Action == Detach || c.Policy == "" }
