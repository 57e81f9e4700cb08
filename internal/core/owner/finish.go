package owner

import (
	"maps"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
)

// unknownExclusive is the note of an exclusive resource whose id the table never knew.
const unknownExclusive = "Exclusive removed nothing in this deploy: the table never knew this resource, so it may have lost " +
	"other stacks' claims too. Run \"policylatch repair\" to rebuild them before you update this resource again."

// Evict records the principals from which the attempt will take its policy.
func (r *Record) Evict(attempt *Attempt, principals []attach.Target) {
	spec := r.Spec(attempt)
	spec.Targets, spec.Attributes = principals, nil
	r.Claims = append(r.Claims, &Claim{ID: attempt.EvictionID(), Parent: attempt.Claim, Spec: spec, Versions: []Version{{Seq: attempt.Seq, Status: Pending}}})
}

// Fail decides that the attempt has failed, and that what it claimed must go.
func (r *Record) Fail(attempt *Attempt, reason string) {
	if attempt.Failure != "" {
		return
	}
	attempt.Failure = reason
	release := Release{By: attempt.Key, Seq: attempt.Seq + 1, Rollback: true}
	if eviction := r.live(attempt.EvictionID()); eviction != nil {
		r.release(eviction, release)
	}
	if claim := r.live(attempt.Claim); claim != nil && attempt.Amendment == nil {
		r.release(claim, release)
	}
}

// Finish ends the attempt and gives its answer.
func (r *Record) Finish(attempt *Attempt, event Event) Answer {
	r.Attempts = slices.DeleteFunc(r.Attempts, func(a *Attempt) bool { return a == attempt })
	r.DropReleased(attempt.Progress)
	notes := listed(attempt.Notes, "There are more notes, which the function's log has.")
	if attempt.Failure != "" {
		if event.Kind == Create {
			r.remember(event.ClaimID())
		}
		return Answer{PhysicalID: event.FailedID(true), Failure: strings.Join(slices.Insert(notes, 0, attempt.Failure), " ")}
	}
	notes = append(attempt.leftNotes(), notes...)
	answer := Answer{PhysicalID: event.PhysicalID, Unacknowledged: attempt.Unacknowledged}
	if event.Kind != Delete {
		claim := r.succeed(attempt, event)
		answer.PhysicalID, answer.Data = claim.ID, map[string]string{}
		maps.Copy(answer.Data, claim.Spec.Attributes)
		if claim.Spec.Exclusive != attach.Shared {
			answer.Data[attach.NotRemoved] = strings.Join(listed(slices.Concat(attempt.Quarantined, attempt.Left), andMore), ",")
			if attempt.Unknown {
				notes = append(notes, unknownExclusive)
			}
		}
	} else if attempt.Unknown {
		notes = append(notes, "Nothing was detached, because the table never knew this resource. Was the table lost?")
	}
	answer.Note = strings.Join(notes, " ")
	return answer
}

// DropReleased forgets the claims that have been released on all their targets, and reports whether there were any.
func (r *Record) DropReleased(progress Progress) bool {
	before := len(r.Claims)
	r.Claims = slices.DeleteFunc(r.Claims, func(claim *Claim) bool {
		if claim.Release == nil {
			return false
		}
		done, tried := progress.Done[ledger.RequestID(claim.ID, claim.Release.Seq)]
		gone := tried && done == len(claim.Spec.Targets)
		if gone && claim.Parent == "" {
			r.remember(claim.ID)
		}
		return gone
	})
	return len(r.Claims) < before
}

func (r *Record) succeed(attempt *Attempt, event Event) *Claim {
	claim := r.Claim(attempt.Claim)
	claim.Spec = r.Spec(attempt)
	claim.Versions[len(claim.Versions)-1] = Version{Seq: attempt.Seq, Sent: event.Sent, Properties: event.Properties[0], Status: Answered}
	return claim
}

// Rebuild records a claim that the table has lost, or has with older options, as
// its stack holds it now. It returns the Seq of the requests that tell its targets.
func (r *Record) Rebuild(owner attach.Owner, id string, spec attach.Spec, properties string) int64 {
	r.Owner = owner
	r.Released = slices.DeleteFunc(r.Released, func(released string) bool { return released == id })
	version := Version{Seq: r.nextSeq(), Properties: properties, Status: Acknowledged}
	claim := r.Claim(id)
	if claim == nil {
		claim = &Claim{ID: id}
		r.Claims = append(r.Claims, claim)
	}
	claim.Spec, claim.Versions, claim.Release = spec, []Version{version}, nil
	return version.Seq
}
