// Package ledger is what policylatch knows of one target: who claims what,
// where each policy came from, and which requests are in progress. It holds
// only data. Package plan decides, and package store/ledgers keeps it in the table.
package ledger

import (
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
)

// Ledger is one target's state. Only the holder of the target's lock changes it.
type Ledger struct {
	Target attach.Target
	// Principal is the one that has the target's name now, as far as we have seen.
	Principal Principal
	// Claims are in the order in which they were made.
	Claims      []*Claim
	Attachments []*Attachment
	Boundary    Boundary

	// Jobs are the requests that a round has taken up and not yet finished.
	Jobs []*Job
	// NeedsProvisioning says that a permission set may have changed since its
	// accounts were last provisioned. It is stored before the change is made.
	NeedsProvisioning bool
	Provisioning      Provisioning
	Unanswered        Unanswered

	// Released says, for each claim that was released lately, until when a
	// delayed request to make it could still arrive and must be refused.
	Released map[string]time.Time
	// Outcomes wait, oldest first, for their events to read them.
	Outcomes []*Outcome
}

// Principal tells apart the roles, users or groups that have had one name.
type Principal struct {
	// ID is IAM's unique id. A permission set's is its ARN.
	ID      string
	Created time.Time
	// Seen is when a round first saw it.
	Seen time.Time
}

// Terms are what a claim asks of one target.
type Terms struct {
	Purpose  attach.Purpose
	Policies []attach.Policy
	// Evict is a policy that is exclusive to other principals, and so must leave this one.
	Evict attach.Policy
	attach.Options
}

// TermsOf is what a resource asks of each of its targets.
func TermsOf(spec attach.Spec) Terms {
	terms := Terms{Purpose: spec.Purpose, Policies: spec.Policies, Options: spec.Options}
	terms.SettleSeconds, terms.AutoRepair = 0, false
	if spec.Exclusive != attach.OtherPolicies {
		terms.Except, terms.MaxRemovals = nil, 0
	}
	return terms
}

// EvictionOf is what a resource with an exclusive policy asks of the other principals that have it.
func EvictionOf(spec attach.Spec) Terms {
	return Terms{
		Purpose: attach.Attachments, Evict: spec.Policies[0],
		Options: attach.Options{Exclusive: attach.OtherPrincipals, Except: spec.Except, MaxRemovals: spec.MaxRemovals},
	}
}

// Claim is one physical resource's standing request for policies on the target.
type Claim struct {
	// ID is the resource's physical id.
	ID    string
	Owner attach.Owner
	// Principal is the unique id of the principal that the claim was made for. If
	// that one was deleted and made anew, the claim grants nothing to the new one.
	Principal string
	// Since is when it was made, and Renewed when its owner last had it applied.
	Since, Renewed time.Time
	// Seq orders the owner's requests, so that a late one changes nothing.
	Seq int64
	Terms
	// Releasing says that the claim wants nothing any more. It stays until its
	// policies have been dealt with, so that a release which fails can be repeated.
	Releasing bool
	// Refusal is why AWS would not let the last release finish.
	Refusal string
	Yields  []Yield
	Removed []Removal
	// Origins keeps the origins of the claim's policies once a different user or group has taken
	// the target's name. The claim's own principal may have been renamed, and still have them.
	Origins []Origin
}

// Names reports whether the claim lists the policy as an attachment.
func (c *Claim) Names(policy attach.Policy) bool {
	return c.Purpose == attach.Attachments && policy.In(c.Policies)
}

// Yield is a policy that a claim gave up, on a full target, to make room for a
// later claim of the same resource. It holds while that claim is live.
type Yield struct {
	Policy attach.Policy
	To     string
}

// Removal is somebody else's policy or boundary that a claim took off. A
// rollback of the request with that Seq puts it back.
type Removal struct {
	Policy attach.Policy
	Seq    int64
}

// Attachment is what we know of one policy on the target.
type Attachment struct {
	Policy attach.Policy
	Origin Origin
	// Write is nil if we have never attached or detached the policy.
	Write *Write
	// Listed is when a read last showed it while it was not ours.
	Listed time.Time
}

// Origin says who attached a policy, and so whether it goes with its last claim.
type Origin string

// The origins. Found becomes Adopted or Kept as its claims are released.
const (
	// Untracked is a policy that no claim has attached or found.
	Untracked Origin = ""
	// Ours was attached by us. It is stored before the call is made.
	Ours Origin = "ours"
	// Found was attached before any claim.
	Found Origin = "found"
	// Adopted was found, and goes with its last claim.
	Adopted Origin = "adopted"
	// Kept was found, and outlives its last claim.
	Kept Origin = "kept"
	// OursUnderTwoNames is ours, but is also claimed in the ledger of the principal's earlier name.
	// It becomes Ours when the last claim there is released.
	OursUnderTwoNames Origin = "shared"
)

// Foreign reports whether somebody else attached the policy.
func (o Origin) Foreign() bool { return o != Untracked && o != Ours && o != OursUnderTwoNames }

// Boundary is what we know of the permissions boundary.
type Boundary struct {
	// Original is the one from before any claim, or "". It means something only
	// while the principal has a boundary claim.
	Original attach.Policy
	Write    *Write
}

// Write is our latest change to one policy, or to the boundary. It is stored
// before the call is made, and says how far a read can be believed.
type Write struct {
	// Policy is what the write leaves in place: "" for a detach or a removed boundary.
	Policy attach.Policy
	// InFlight says that no read has shown it yet. It may or may not have been made.
	InFlight bool
	// GivenUp says that we stopped trying before any read showed it. Only a read from a minute later tells whether it was made.
	GivenUp bool
	// At is when it was decided if it is in flight, and otherwise when it ended.
	At time.Time
	// Reverses is the At of the different write that it replaced, if any.
	Reverses time.Time
	// Earlier are the boundaries that a stale read could show in place of this one.
	Earlier []attach.Policy
}

// Claim finds a claim by its id, or returns nil.
func (l *Ledger) Claim(id string) *Claim {
	return find(l.Claims, func(c *Claim) bool { return c.ID == id })
}

// Job finds a job by its request's id, or returns nil.
func (l *Ledger) Job(id string) *Job {
	return find(l.Jobs, func(j *Job) bool { return j.ID == id })
}

// Outcome finds a finished request's outcome, or returns nil.
func (l *Ledger) Outcome(id string) *Outcome {
	return find(l.Outcomes, func(o *Outcome) bool { return o.Request == id })
}

// Attachment finds what is known of a policy, or returns nil.
func (l *Ledger) Attachment(policy attach.Policy) *Attachment {
	return find(l.Attachments, func(a *Attachment) bool { return a.Policy.Is(policy) })
}

// Track is Attachment, but makes an empty entry if there is none.
func (l *Ledger) Track(policy attach.Policy) *Attachment {
	attachment := l.Attachment(policy)
	if attachment == nil {
		attachment = &Attachment{Policy: policy}
		l.Attachments = append(l.Attachments, attachment)
	}
	return attachment
}

// Origin is the policy's origin.
func (l *Ledger) Origin(policy attach.Policy) Origin {
	if a := l.Attachment(policy); a != nil {
		return a.Origin
	}
	return Untracked
}

// LatestWrite is our latest write to what the mark is on, or nil.
func (l *Ledger) LatestWrite(mark Mark) *Write {
	if mark.Boundary {
		return l.Boundary.Write
	}
	if attachment := l.Attachment(mark.Policy); attachment != nil {
		return attachment.Write
	}
	return nil
}

// Writes is our latest write to each policy, and to the boundary.
func (l *Ledger) Writes() []*Write {
	writes := []*Write{l.Boundary.Write}
	for _, attachment := range l.Attachments {
		writes = append(writes, attachment.Write)
	}
	return slices.DeleteFunc(writes, func(write *Write) bool { return write == nil })
}

// Idle reports whether the ledger holds nothing that must be kept for long.
func (l *Ledger) Idle() bool {
	return len(l.Claims) == 0 && len(l.Jobs) == 0 && !l.NeedsProvisioning
}

func find[T any](items []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i]
	}
	return nil
}
