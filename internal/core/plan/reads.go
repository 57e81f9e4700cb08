package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/core/timing"
)

// This file is the one model of stale reads. A read shows the target as it was
// at some moment within timing.Staleness before it was sent, and a later read
// can be older than an earlier one (assumption stale-reads).
//
// We know of our own writes, so a read that could be older than one of them
// proves nothing against it. What is unknown is then settled by making the
// idempotent write, or by waiting before anything is destroyed or forgotten.
// Another tool's change within the bound cannot be known at all.

// presence is what a read proves of one thing.
type presence int

const (
	unknown presence = iota
	present
	absent
)

// mayPredate reports whether the view could show the target as it was before the moment.
func (s *State) mayPredate(moment time.Time) bool {
	return s.ReadAt.Before(moment.Add(timing.Staleness))
}

// maySkip reports whether the view could lack a policy that has been there all along.
// The pages of one list can differ in age, so any recent change can shift a policy between them.
func (s *State) maySkip() bool {
	return s.View.Paged && slices.ContainsFunc(s.Ledger.Writes(), func(write *ledger.Write) bool { return s.mayPredate(write.At) })
}

// judge turns what a read shows into what it proves. expected is what we last
// knew to be so, at the given moment.
func (s *State) judge(shown, expected bool, since time.Time) presence {
	switch {
	case shown != expected && s.mayPredate(since):
		return unknown
	case shown:
		return present
	}
	return absent
}

// isRecent reports whether the view could be older than the write, which may be nil.
func (s *State) isRecent(write *ledger.Write) bool {
	return write != nil && (write.InFlight || s.mayPredate(write.At))
}

// inDoubt reports whether the view cannot show if the write was made. write may be nil.
func (s *State) inDoubt(write *ledger.Write) bool {
	return write != nil && (write.InFlight || write.GivenUp && s.mayPredate(write.At))
}

// presence says whether the policy is attached.
func (s *State) presence(policy attach.Policy) presence {
	shown, attachment := policy.In(s.View.Policies), s.Ledger.Attachment(policy)
	switch {
	case attachment == nil:
		return s.judge(shown, shown, time.Time{})
	case s.inDoubt(attachment.Write):
		return unknown
	}
	expected, since := s.lastKnown(attachment)
	return s.judge(shown, expected, since)
}

// lastKnown is our own last word on a policy, and when that was. The pages of one
// list can differ in age and so skip a policy, so there an earlier sighting counts too.
func (s *State) lastKnown(attachment *ledger.Attachment) (attached bool, since time.Time) {
	switch write := attachment.Write; {
	case s.isRecent(write):
		return write.Policy != "", write.At
	case s.View.Paged:
		return true, attachment.Listed
	}
	return false, time.Time{}
}

// awaitsList reports whether a policy that matters is missing from a paged list, and only
// an earlier sighting speaks for it. The pages may have skipped it, or the sighting may
// have been stale. So nothing is decided until a list shows it, or is too new to skip it.
func (r *Round) awaitsList(matters func(attach.Policy) bool) bool {
	for _, attachment := range r.Ledger.Attachments {
		missed := r.View.Paged && !attachment.Policy.In(r.View.Policies) && r.mayPredate(attachment.Listed)
		if missed && !r.isRecent(attachment.Write) && matters(attachment.Policy) {
			r.WaitingFor = fmt.Sprintf("AWS to show whether %s is still attached", attachment.Policy)
			return true
		}
	}
	return false
}

// believedAttached goes by our own last word where the read proves nothing.
func (s *State) believedAttached(policy attach.Policy) bool {
	if presence := s.presence(policy); presence != unknown {
		return presence == present
	}
	attached, _ := s.lastKnown(s.Ledger.Attachment(policy))
	return attached
}

// believedBoundary is the boundary in force, and whether the read proves it. One
// that no stale read can explain was set by somebody else, however recently.
func (s *State) believedBoundary() (boundary attach.Policy, proven bool) {
	shown, write := s.View.Boundary, s.Ledger.Boundary.Write
	if write == nil {
		return shown, true
	}
	couldBeOld := shown == "" || shown.In(write.Earlier)
	if write.InFlight || couldBeOld && (s.inDoubt(write) || s.judge(shown.Is(write.Policy), true, write.At) == unknown) {
		return write.Policy, false
	}
	return shown, true
}

// tagPresence says whether the principal has the force-detach tag. We saw it when
// the claim was made, and the job says when somebody could last have removed it.
func (s *State) tagPresence(job *ledger.Job, claim *ledger.Claim) presence {
	if s.View.Identity.ForceDetach {
		return s.judge(true, false, job.TagsChanged)
	}
	return s.judge(false, true, claim.Since)
}

// principalPresence says whether the principal exists. It is unknown, too, if
// the view shows an earlier one than the ledger already describes.
func (s *State) principalPresence() presence {
	known := s.Ledger.Principal
	switch {
	case s.View.Missing && s.ReadAt.Before(s.missingBelievedFrom()):
		return unknown
	case s.View.Missing:
		return absent
	case s.View.Identity.Created.Before(known.Created) && s.View.Identity.ID != known.ID && s.mayPredate(known.Seen):
		return unknown
	}
	return present
}

// missingBelievedFrom is when no read can be older than the last sign that the
// principal existed: our first sight of it, or our last write to it, also one that we are now reversing.
func (s *State) missingBelievedFrom() time.Time {
	existed := s.Ledger.Principal.Seen
	for _, write := range s.Ledger.Writes() {
		if !write.InFlight && write.Policy != "" {
			existed = later(existed, write.At)
		}
		existed = later(existed, write.Reverses)
	}
	return existed.Add(timing.Staleness)
}

// knownPolicies is those that the view or the ledger mentions, in order.
func (s *State) knownPolicies() []attach.Policy {
	known := slices.Clone(s.View.Policies)
	for _, attachment := range s.Ledger.Attachments {
		if !attachment.Policy.In(known) {
			known = append(known, attachment.Policy)
		}
	}
	slices.Sort(known)
	return known
}

// reading is what a round knows of its view.
type reading struct {
	// covered is the scope of the view, and identified when its identity was read.
	covered    targets.Scope
	identified time.Time
	// unreadable is why there is no view, if AWS refused to give one.
	unreadable string
}

func (r *Round) forgetView() { r.reading = reading{} }

// readNeeded says what must be read before the jobs can be decided.
func (r *Round) readNeeded() (targets.Scope, bool) {
	scope := r.scope()
	arrivals := slices.ContainsFunc(r.jobsAt(ledger.Queued), func(job *ledger.Job) bool { return job.Taken.After(r.identified.Add(timing.ViewReuse)) })
	if scope == (targets.Scope{}) || r.covered.With(scope) == r.covered && !arrivals {
		return scope, false
	}
	if r.ReadAt.IsZero() {
		r.WaitingFor = "AWS to list its policies"
	}
	scope.Identity = arrivals || !r.viewIsUsable()
	return scope, true
}

// scope is what the jobs need to see. Each part of it costs a call.
func (r *Round) scope() (scope targets.Scope) {
	for _, job := range r.Ledger.Jobs {
		terms, claim := job.Terms, r.Ledger.Claim(job.Claim)
		switch {
		case job.Op == ledger.OpRelease && (job.Stage != ledger.Queued || r.changesNothing(job, claim)):
			// Once it has begun, its marks say what it needs.
			terms = ledger.Terms{}
		case job.Op == ledger.OpRelease && claim == nil:
			terms = job.Renamed.Claim.Terms
		case claim != nil && (job.Op == ledger.OpRelease || job.Op == ledger.OpRepair):
			terms = claim.Terms
		}
		scope = scope.With(scopeOf(terms))
		for _, mark := range slices.Concat(job.Marks, job.Unproven) {
			scope = scope.With(scopeOf(ledger.Terms{Purpose: purposeOf(mark), Policies: []attach.Policy{mark.Policy}}))
		}
	}
	// Without that setting the function's role may not even list them.
	scope.Inline = scope.Inline && r.Limits.InlineDeletion
	// A provisioning's "not found" does not say whether the set is there.
	scope.Identity = scope.Identity || r.Ledger.Provisioning.State == ledger.Failed
	return scope
}

func purposeOf(mark ledger.Mark) attach.Purpose {
	if mark.Boundary {
		return attach.Boundary
	}
	return attach.Attachments
}

func scopeOf(terms ledger.Terms) targets.Scope {
	scope := targets.Scope{Identity: terms.Purpose != ""}
	switch {
	case terms.Purpose == attach.Boundary:
		scope.Boundary = true
	case terms.Purpose == attach.ForceDetach || terms.Exclusive != attach.Shared:
		scope.Policies, scope.References, scope.Inline = true, true, terms.DeleteInline
	default:
		for _, policy := range terms.Policies {
			scope = scope.With(targets.Showing(policy))
		}
	}
	return scope
}

// see takes the result of a Read that was sent at the given time.
func (r *Round) see(sent time.Time, result Result) {
	view, scope := result.View, r.last.Scope
	if scope.Identity {
		r.identified = sent
	}
	// The identity is left out of a read only when the last one showed the principal.
	if view.Identity.ID == "" && !view.Missing {
		view.Identity = r.View.Identity
	}
	scope.Identity = true
	r.View, r.ReadAt, r.covered, r.unreadable = view, sent, scope, ""
	r.readSinceWrites()
	switch {
	case result.Refusal != nil:
		r.unreadable = result.Refusal.Reason
	case r.principalPresence() != present:
		r.WaitingFor = "AWS to find it"
	default:
		r.recognise()
		for _, policy := range view.Policies {
			if attachment := r.Ledger.Track(policy); attachment.Origin != ledger.Ours && r.presence(policy) == present {
				attachment.Listed = sent
			}
		}
	}
}

// viewIsUsable reports whether the view shows the principal that the ledger describes.
func (r *Round) viewIsUsable() bool {
	return r.covered.Identity && r.unreadable == "" && r.principalPresence() == present
}

// targetIsGone reports whether the view proves that the target does not exist.
func (r *Round) targetIsGone() bool {
	return r.covered.Identity && r.unreadable == "" && r.principalPresence() == absent
}
