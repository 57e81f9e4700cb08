package ledgers

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/targets"
)

var errBadReference = errors.New("it names a text that is not in its dictionary")

// decoder reads one document.
type decoder struct {
	dictionary []string
	err        error
}

func decodeLedger(stored document) (*ledger.Ledger, error) {
	d, p := &decoder{dictionary: stored.Dictionary}, stored.Provisioning
	l := &ledger.Ledger{
		Target:    stored.Target,
		Principal: ledger.Principal{ID: d.text(stored.Principal.ID), Created: stored.Principal.Created.time(), Seen: stored.Principal.Seen.time()},
		Claims:    each(stored.Claims, d.claim), Attachments: each(stored.Attachments, d.attachment),
		Boundary: ledger.Boundary{Original: d.policy(stored.OriginalBoundary), Write: d.write(stored.BoundaryWrite)},
		Jobs:     each(stored.Jobs, d.job), NeedsProvisioning: stored.NeedsProvisioning,
		Provisioning: ledger.Provisioning{
			State: p.State, ID: p.ID, Started: p.Started.time(), Ended: p.Ended.time(), Next: p.Next.time(),
			Failure: targets.Provisioning(p.Failure), Failures: p.Failures, Remaining: p.Remaining, Skipped: p.Skipped,
		},
		Unanswered: ledger.Unanswered{InFlight: stored.Unanswered.InFlight, At: stored.Unanswered.At.time()},
		Released:   map[string]time.Time{},
		Outcomes: each(stored.Outcomes, func(o storedOutcome) *ledger.Outcome {
			return &ledger.Outcome{Request: o.Request, Expires: o.Expires.time(), Report: d.report(o.storedReport)}
		}),
	}
	for claim, until := range stored.Released {
		l.Released[claim] = until.time()
	}
	return l, d.err
}

func decodeRequest(stored posted) (ledger.Request, error) {
	d := &decoder{dictionary: stored.Dictionary}
	request := d.request(stored.Request)
	return request, d.err
}

func (d *decoder) text(place ref) string {
	if place < 0 || int(place) > len(d.dictionary) {
		d.err = errBadReference
	} else if place > 0 {
		return d.dictionary[place-1]
	}
	return ""
}

func (d *decoder) policy(place ref) attach.Policy { return attach.Policy(d.text(place)) }

func (d *decoder) terms(t storedTerms) ledger.Terms {
	terms := ledger.Terms{
		Purpose: attach.Attachments, Policies: each(t.Policies, d.policy), Evict: d.policy(t.Evict),
		Options: attach.Options{
			IfAlreadyAttached: attach.Keep, Exclusive: t.Exclusive, Except: each(t.Except, d.text), MaxRemovals: t.MaxRemovals, Provision: t.Provision,
			DeleteInline: t.DeleteInline,
		},
	}
	if t.Purpose != nil {
		terms.Purpose = *t.Purpose
	}
	if t.IfAlreadyAttached != nil {
		terms.IfAlreadyAttached = *t.IfAlreadyAttached
	}
	return terms
}

func (d *decoder) claim(c storedClaim) *ledger.Claim {
	return &ledger.Claim{
		ID: c.ID, Owner: attach.Owner{StackID: d.text(c.Stack), LogicalID: c.Resource}, Principal: d.text(c.Principal),
		Since: c.Since.time(), Renewed: c.Renewed.time(), Seq: c.Seq, Terms: d.terms(c.storedTerms),
		Releasing: c.Releasing, Refusal: d.text(c.Refusal), Origins: c.Origins,
		Yields:  each(c.Yields, func(y storedYield) ledger.Yield { return ledger.Yield{Policy: d.policy(y.Policy), To: y.To} }),
		Removed: each(c.Removed, func(r storedRemoval) ledger.Removal { return ledger.Removal{Policy: d.policy(r.Policy), Seq: r.Seq} }),
	}
}

func (d *decoder) attachment(a storedAttachment) *ledger.Attachment {
	return &ledger.Attachment{Policy: d.policy(a.Policy), Origin: a.Origin, Write: d.write(a.Write), Listed: a.Listed.time()}
}

func (d *decoder) write(w *storedWrite) *ledger.Write {
	if w == nil {
		return nil
	}
	return &ledger.Write{
		Policy: d.policy(w.Policy), InFlight: w.InFlight, GivenUp: w.GivenUp,
		At: w.At.time(), Reverses: w.Reverses.time(), Earlier: each(w.Earlier, d.policy),
	}
}

func (d *decoder) request(r storedRequest) ledger.Request {
	request := ledger.Request{
		ID: r.ID, Op: r.Op, Claim: r.Claim, Owner: attach.Owner{StackID: d.text(r.Stack), LogicalID: r.Resource}, Seq: r.Seq, Terms: d.terms(r.storedTerms),
		Rollback: r.Rollback, Committed: r.Committed, NoRemovals: r.NoRemovals, Leave: r.Leave,
		SkipListed: r.SkipListed, Teardown: r.Teardown, StopIfGone: r.StopIfGone,
		ForceSince: r.ForceSince.time(), TagsChanged: r.TagsChanged.time(), Operator: r.Operator,
		Received: r.Received.time(), Deadline: r.Deadline.time(),
	}
	if r.Successor != nil {
		request.Successor = new(d.terms(*r.Successor))
	}
	if renamed := r.Renamed; renamed != nil {
		request.Renamed = &ledger.Renamed{
			Claim: *d.claim(renamed.Claim), Origins: renamed.Origins, Others: each(renamed.Others, d.policy), Original: d.policy(renamed.Original),
			Listed: renamed.Listed,
		}
	}
	return request
}

func (d *decoder) job(j storedJob) *ledger.Job {
	job := &ledger.Job{
		Request: d.request(j.storedRequest), Stage: j.Stage, Taken: j.Taken.time(), Report: d.report(j.storedReport),
		Marks: d.marks(j.storedMarks), Unproven: d.marks(j.Unproven),
	}
	if before := j.Before; before != nil {
		job.Before = &ledger.Before{Terms: d.terms(before.storedTerms), Seq: before.Seq, Principal: d.text(before.Principal)}
	}
	return job
}

func (d *decoder) marks(stored storedMarks) []ledger.Mark {
	return append(d.marksByReason(stored.Marks, false), d.marksByReason(stored.BoundaryMarks, true)...)
}

func (d *decoder) marksByReason(stored map[ledger.Reason][]ref, boundary bool) (marks []ledger.Mark) {
	for _, reason := range slices.Sorted(maps.Keys(stored)) {
		for _, policy := range stored[reason] {
			marks = append(marks, ledger.Mark{Reason: reason, Policy: d.policy(policy), Boundary: boundary})
		}
	}
	return marks
}

func (d *decoder) report(r storedReport) ledger.Report {
	return ledger.Report{
		Failure: d.text(r.Failure), Notes: each(r.Notes, d.text), Left: each(r.Left, d.policy),
		NotRestored: each(r.NotRestored, d.policy), Unprovisioned: r.Unprovisioned,
	}
}
