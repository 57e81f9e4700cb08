package owner

import (
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
)

// always lets ForceDetach act on a principal of any age.
var always = time.Unix(1, 0).UTC()

// beginDelete is what a Delete means: for the claims that CloudFormation may never
// have recorded, for those that earlier events could not release, and for the one that it names.
func (r *Record) beginDelete(attempt *Attempt, event Event, deploy Deploy) {
	newer := r.unacknowledged(event)
	restored := slices.ContainsFunc(newer, func(c *Claim) bool { return c.StandsIn })
	decide := func(claim *Claim, release Release) {
		release.By, release.Seq, release.Teardown = attempt.Key, attempt.Seq, deploy.Deleting
		release.TagsChanged = claim.tagsChanged(event, deploy)
		r.release(claim, release)
	}

	going, undecided := r.goingUnacknowledged(newer, event, deploy)
	attempt.Unacknowledged = undecided && !restored
	for _, claim := range going {
		decide(claim, Release{Rollback: true, ForceSince: forceSince(deploy)})
	}
	madeUp := KindOfID(event.PhysicalID) != RecordedID
	for _, claim := range r.Claims {
		if release := claim.Release; release != nil && (madeUp || release.Rollback || claim.ID == event.PhysicalID || claim.Parent == event.PhysicalID) {
			release.By, release.Seq, release.TagsChanged = attempt.Key, attempt.Seq, claim.tagsChanged(event, deploy)
		}
	}

	named := r.Claim(event.PhysicalID)
	if named == nil {
		return
	}
	switch standing, rolledBack := named.rolledBackTo(); {
	case !named.Answered():
		// It failed.
		decide(named, Release{Rollback: true})
	case rolledBack:
		// A rollback's Update has gone back past it (assumption replacement-rollback).
		decide(named, Release{Rollback: true, Committed: standing, ForceSince: r.RollbackBegan})
	case deploy.RollingBack && !restored:
		// The deploy that made it is being taken back.
		decide(named, Release{Rollback: true, ForceSince: deploy.Began})
	case named.Release != nil && named.Release.Rollback:
		// Its rollback failed, and is being finished.
	default:
		// An ordinary Delete: it is removed or replaced, or a rollback has made another claim with its properties.
		decide(named, Release{ForceSince: always})
	}
}

// goingUnacknowledged says which of the claims newer than a Delete's id go with
// it, and whether that can be known only after the Delete has been answered.
func (r *Record) goingUnacknowledged(newer []*Claim, event Event, deploy Deploy) (going []*Claim, undecided bool) {
	switch {
	case len(newer) == 0:
		return nil, false
	case KindOfID(event.PhysicalID) != RecordedID:
		// They are tries of a Create. If a later try was heard, this is only the first one's
		// Delete. Which id a stack shows during its cleanup is not documented,
		// so the resource's newest claim is taken to be the one that was heard.
		if deploy.CleaningUp && deploy.HeldID != "" && newer[len(newer)-1] == r.newest() {
			newer = newer[:len(newer)-1]
		}
		return slices.DeleteFunc(slices.Clone(newer), func(c *Claim) bool { return c.ID == deploy.HeldID }), false
	case deploy.Deleting || deploy.Removed:
		// The resource is leaving the stack.
		return newer, false
	}
	// They have replaced it. But one from a failed deploy may never have been heard,
	// and the resource may be leaving the stack.
	return nil, deploy.RollingBack || newer[len(newer)-1].Sent.Before(deploy.Updated)
}

// forceSince is the ForceSince of an unacknowledged claim. It is zero where a failed
// Create may be deleted only to be tried again.
func forceSince(deploy Deploy) time.Time {
	switch {
	case deploy.RollingBack || deploy.Removed:
		return deploy.Began
	case deploy.Deleting || deploy.CleaningUp:
		return always
	}
	return time.Time{}
}

// tagsChanged is the TagsChanged of the claim's release. Anybody may have removed the
// force-detach tag just before the event. But an event that is too short to wait that
// out continues the wait of the one before it, or its resource could never be deleted.
func (c *Claim) tagsChanged(event Event, deploy Deploy) time.Time {
	switch {
	case c.Spec.Purpose != attach.ForceDetach:
		return time.Time{}
	case deploy.ShortTimeout && c.Release != nil && !c.Release.TagsChanged.IsZero():
		return c.Release.TagsChanged
	}
	return event.Received
}
