package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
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

// judge turns what a read shows into what it proves. expected is what we knew to be so at
// the given moment. A read that disagrees, and could be from before that moment, proves nothing.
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

// lastKnown says whether we last knew the policy to be attached, and when. That comes from our own
// recent write. A list of several pages can skip a policy, so for such a list an earlier sighting counts too.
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

// believedAttached is what the read proves or, if it proves nothing, what we last knew.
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

// missingBelievedFrom is when "not found" can be believed: a minute after the last evidence that the
// principal existed. That is our first sight of it, or our last write to it, even one that we are now reversing.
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
