package owner

import (
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
)

// Overtaken is the failure of a Create or Update that CloudFormation has moved on from.
const Overtaken = "CloudFormation has since sent a later event for this resource, so this one changed nothing."

// attemptLifetime outlasts Lambda's retries of an event.
const attemptLifetime = 24 * time.Hour

// Late reports whether a later event has already arrived. At a tie a Delete is later.
func (r *Record) Late(event Event) bool {
	return event.Sent.Before(r.Latest.Sent) || event.Sent.Equal(r.Latest.Sent) && r.Latest.Kind == Delete && event.Kind != Delete
}

// NeedsDeploy reports whether the event's meaning depends on what its stack is
// doing, which no event says (assumption unmarked-rollback).
func (r *Record) NeedsDeploy(event Event) bool {
	named := r.Claim(event.PhysicalID)
	switch event.Kind {
	case Create:
		return false
	case Update:
		// A rollback returns to properties that we have seen. Any other Update that
		// finds its stack rolling back is a cancelled one that has started late.
		_, seen := r.versionWith(event, Deploy{})
		return named != nil && !r.Late(event) && seen
	}
	return named != nil || len(r.unacknowledged(event)) > 0
}

// MayBeUpdateBack reports whether an Update could be undoing one that failed in the same
// deploy. With rollback disabled the stack's status does not show that (assumption update-back).
func (r *Record) MayBeUpdateBack(event Event, deploy Deploy) bool {
	named := r.Claim(event.PhysicalID)
	if event.Kind != Update || named == nil || deploy.RollingBack || deploy.Updated.IsZero() {
		return false
	}
	// Either the failed Update is the record's latest event, or it never got that far and the claim still has these properties.
	return !r.Latest.Sent.Before(deploy.Updated) || slices.Contains(event.Properties, named.current().Properties)
}

// NeedsHeldID reports whether the event's meaning depends on which physical id
// the stack holds for the resource.
func (r *Record) NeedsHeldID(event Event) bool {
	return event.Kind == Delete && KindOfID(event.PhysicalID) != RecordedID && slices.ContainsFunc(r.unacknowledged(event), (*Claim).Answered)
}

// RollbackSpec is the spec that a rollback's Update returns to, if a claim still has it.
// Its properties then need no lookup, which might no longer work.
func (r *Record) RollbackSpec(event Event, deploy Deploy) (attach.Spec, bool) {
	named := r.live(event.PhysicalID)
	if named == nil || !deploy.RollingBack {
		return attach.Spec{}, false
	}
	// It is the named claim's own, or that of one which the named claim was to replace.
	for _, claim := range slices.Backward(r.Claims[:slices.Index(r.Claims, named)+1]) {
		if claim.Parent == "" && claim.Release == nil && slices.Contains(event.Properties, claim.current().Properties) {
			return claim.Spec, true
		}
	}
	return attach.Spec{}, false
}

// RollbackRule is the spec of the rule that an Update names, if a rollback returns it to an earlier version.
// Only its options can differ. Its names must not be looked up again, since an account may have closed meanwhile.
func (r *Record) RollbackRule(event Event, deploy Deploy) (attach.Spec, bool) {
	named := r.live(event.PhysicalID)
	if named == nil || named.Spec.Rule == nil || !deploy.RollingBack {
		return attach.Spec{}, false
	}
	return named.Spec, slices.ContainsFunc(named.Versions, func(v Version) bool { return v.Status != Pending && slices.Contains(event.Properties, v.Properties) })
}

// Begin records the event and what it means. For a Create or an Update, spec is
// what it declares, or else failure says why that is not known.
func (r *Record) Begin(event Event, deploy Deploy, spec attach.Spec, failure string) *Attempt {
	r.Owner = event.Owner
	r.Attempts = slices.DeleteFunc(r.Attempts, func(a *Attempt) bool {
		return a.Failure != "" && event.Received.Sub(a.Received) > attemptLifetime
	})
	late := r.Late(event)
	if !late {
		// CloudFormation has stopped waiting for the Creates and Updates that it sent before.
		for _, earlier := range r.Attempts {
			if earlier.Claim != "" {
				r.Fail(earlier, Overtaken)
			}
		}
		r.Latest = Latest{Sent: event.Sent, Kind: event.Kind}
	}
	attempt := &Attempt{Key: event.Key, Received: event.Received, Seq: r.nextSeq(), Failure: failure, Unknown: r.neverKnew(event.PhysicalID)}
	r.Attempts = append(r.Attempts, attempt)
	switch {
	case event.Kind == Delete && failure != "":
		// Without the stack's status we cannot tell what must go.
	case event.Kind == Delete:
		r.beginDelete(attempt, event, deploy)
	case late:
		attempt.Failure = Overtaken
	default:
		r.beginClaim(attempt, event, deploy, spec)
	}
	return attempt
}

// unacknowledged returns the claims that are newer than the event's physical id.
// For an Update, CloudFormation never recorded them (our answer came too late,
// say), and so will never send their Delete.
func (r *Record) unacknowledged(event Event) (claims []*Claim) {
	named := slices.IndexFunc(r.Claims, func(c *Claim) bool { return c.ID == event.PhysicalID })
	for i, claim := range r.Claims {
		var newer bool
		switch {
		case claim.Parent != "" || claim.Sent.After(event.Sent):
			// It is an eviction, or the event is a late one that could not know of it.
		case claim.Release != nil && (event.Kind == Delete || !claim.Release.Rollback):
			// An earlier event has already decided how it is released.
		case named >= 0:
			newer = i > named
		case claim.Replaces == "":
			// CloudFormation makes up an id for a Create that it never heard answered (assumption failed-create).
			newer = event.Kind == Delete && !claim.acknowledged() && KindOfID(event.PhysicalID) != RecordedID
		default:
			newer = claim.Replaces == event.PhysicalID
		}
		if newer {
			claims = append(claims, claim)
		}
	}
	return claims
}
