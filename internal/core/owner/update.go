package owner

import (
	"slices"

	"github.com/policylatch/policylatch/internal/core/attach"
)

// beginClaim is what a Create or an Update means.
//
//	The Update declares   The stack is    It means
//	the same attachments  going forward   amend the claim
//	the same attachments  rolling back    amend it, and put back what later versions removed
//	other attachments     going forward   a new claim; the old one gets a Delete in the cleanup
//	other attachments     rolling back    a new claim that removes nothing; the newer ones are
//	                                      rolled back by their Deletes
//
// A Create is the third row. In every row, the claims newer than the id that an
// Update names are rolled back first.
func (r *Record) beginClaim(attempt *Attempt, event Event, deploy Deploy, spec attach.Spec) {
	if event.Kind == Update {
		for _, claim := range r.unacknowledged(event) {
			r.release(claim, Release{By: attempt.Key, Seq: attempt.Seq, Rollback: true, ForceSince: deploy.Began, TagsChanged: claim.tagsChanged(event, deploy)})
		}
	}
	if attempt.Failure != "" {
		return
	}
	named := r.live(event.PhysicalID)
	attempt.Rollback = deploy.RollingBack
	if named != nil {
		attempt.Committed = named.current().Seq
		r.returnTo(attempt, event, deploy, named)
	}
	version := Version{Seq: attempt.Seq, Sent: event.Sent, Properties: event.Properties[0], Status: Pending}
	if named == nil || !named.Spec.SameSet(spec) {
		attempt.Claim = event.ClaimID()
		r.Claims = append(r.Claims, &Claim{
			ID: attempt.Claim, Spec: spec, Replaces: event.PhysicalID, Sent: event.Sent, StandsIn: deploy.RollingBack, Versions: []Version{version},
		})
		return
	}
	attempt.Claim, attempt.Amendment = named.ID, &attach.Spec{Options: spec.Options, Attributes: spec.Attributes}
	// An eviction goes when it is rolled back, or is too old for any rollback to reach.
	r.releaseEvictions(named, Release{By: attempt.Key, Seq: attempt.Seq, Rollback: true, Committed: attempt.Committed},
		func(seq int64) bool { return seq > attempt.Committed || seq < named.Versions[0].Seq })
	named.amend(version)
}

// amend adds a version, in place of the amendments that failed and of the oldest.
func (c *Claim) amend(version Version) {
	first := c.Versions[0].Seq
	kept := slices.DeleteFunc(c.Versions, func(v Version) bool { return v.Status == Pending && v.Seq != first })
	c.Versions = append(kept[max(0, len(kept)-maxVersions):], version)
}

// returnTo notes which version CloudFormation holds: that of the claim which the
// Update names or, in a rollback, the one with its properties.
func (r *Record) returnTo(attempt *Attempt, event Event, deploy Deploy, named *Claim) {
	target, found := r.versionWith(event, deploy)
	if attempt.Rollback && found && target.Status == RolledBack {
		// A cancelled Update to earlier properties ran late, and looked like the
		// rollback. This is the real one, and must do again what that one undid.
		attempt.Rollback = false
	}
	for i, version := range named.Versions {
		if version.Status == Answered || version.Status == RolledBack && i == len(named.Versions)-1 {
			named.Versions[i].Status = Acknowledged
		}
	}
	if !attempt.Rollback || !found {
		return
	}
	attempt.Committed, r.RollbackBegan = target.Seq, deploy.Began
	for _, claim := range r.Claims {
		for i, version := range claim.Versions {
			if version.Seq > target.Seq && version.Status != Pending && claim.Parent == "" {
				claim.Versions[i].Status = RolledBack
			}
		}
	}
}

// versionWith finds the newest version that succeeded with the event's properties.
// One from before the deploy comes first, since the deploy may have changed only
// ServiceTimeout, which the digest leaves out.
func (r *Record) versionWith(event Event, deploy Deploy) (newest Version, found bool) {
	for _, claim := range slices.Backward(r.Claims) {
		for _, version := range slices.Backward(claim.Versions) {
			if claim.Release != nil || version.Status == Pending || !slices.Contains(event.Properties, version.Properties) {
				continue
			}
			if version.Sent.Before(deploy.Updated) {
				return version, true
			}
			if !found {
				newest, found = version, true
			}
		}
	}
	return newest, found
}
