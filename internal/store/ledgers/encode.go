package ledgers

import (
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/store/table"
)

// encoder builds one document's dictionary.
type encoder struct {
	dictionary []string
	places     map[string]ref
}

func newEncoder() *encoder { return &encoder{places: map[string]ref{"": 0}} }

func encodeLedger(l *ledger.Ledger) document {
	e, p := newEncoder(), l.Provisioning
	d := document{
		Target:    l.Target,
		Principal: storedPrincipal{ID: e.text(l.Principal.ID), Created: toMillis(l.Principal.Created), Seen: toMillis(l.Principal.Seen)},
		Claims:    each(l.Claims, e.claim), Attachments: each(l.Attachments, e.attachment),
		OriginalBoundary: e.policy(l.Boundary.Original), BoundaryWrite: e.write(l.Boundary.Write),
		Jobs: each(l.Jobs, e.job), NeedsProvisioning: l.NeedsProvisioning,
		Provisioning: storedProvisioning{
			State: p.State, ID: p.ID, Started: toMillis(p.Started), Ended: toMillis(p.Ended), Next: toMillis(p.Next),
			Failure: storedFailure(p.Failure), Failures: p.Failures, Remaining: p.Remaining, Skipped: p.Skipped,
		},
		Unanswered: storedUnanswered{InFlight: l.Unanswered.InFlight, At: toMillis(l.Unanswered.At)},
		Released:   map[string]millis{},
		Outcomes: each(l.Outcomes, func(o *ledger.Outcome) storedOutcome {
			return storedOutcome{Request: o.Request, Expires: toMillis(o.Expires), storedReport: e.report(o.Report)}
		}),
	}
	for claim, until := range l.Released {
		d.Released[claim] = toMillis(until)
	}
	d.Dictionary = e.dictionary
	return d
}

func encodeRequest(request ledger.Request) posted {
	e := newEncoder()
	stored := e.request(request)
	return posted{Format: table.PolicyFormat, Dictionary: e.dictionary, Request: stored}
}

func (e *encoder) text(text string) ref {
	place, known := e.places[text]
	if !known {
		e.dictionary = append(e.dictionary, text)
		place = ref(len(e.dictionary))
		e.places[text] = place
	}
	return place
}

func (e *encoder) policy(policy attach.Policy) ref { return e.text(string(policy)) }

func (e *encoder) terms(t ledger.Terms) storedTerms {
	stored := storedTerms{
		Policies: each(t.Policies, e.policy), Evict: e.policy(t.Evict), Exclusive: t.Exclusive,
		Except: each(t.Except, e.text), MaxRemovals: t.MaxRemovals, Provision: t.Provision, DeleteInline: t.DeleteInline,
	}
	if t.Purpose != attach.Attachments {
		stored.Purpose = &t.Purpose
	}
	if t.IfAlreadyAttached != attach.Keep {
		stored.IfAlreadyAttached = &t.IfAlreadyAttached
	}
	return stored
}

func (e *encoder) claim(c *ledger.Claim) storedClaim {
	return storedClaim{
		ID: c.ID, Stack: e.text(c.Owner.StackID), Resource: c.Owner.LogicalID, Principal: e.text(c.Principal),
		Since: toMillis(c.Since), Renewed: toMillis(c.Renewed), Seq: c.Seq, storedTerms: e.terms(c.Terms),
		Releasing: c.Releasing, Refusal: e.text(c.Refusal), Origins: c.Origins,
		Yields:  each(c.Yields, func(y ledger.Yield) storedYield { return storedYield{e.policy(y.Policy), y.To} }),
		Removed: each(c.Removed, func(r ledger.Removal) storedRemoval { return storedRemoval{e.policy(r.Policy), r.Seq} }),
	}
}

func (e *encoder) attachment(a *ledger.Attachment) storedAttachment {
	return storedAttachment{Policy: e.policy(a.Policy), Origin: a.Origin, Write: e.write(a.Write), Listed: toMillis(a.Listed)}
}

func (e *encoder) write(w *ledger.Write) *storedWrite {
	if w == nil {
		return nil
	}
	return &storedWrite{
		Policy: e.policy(w.Policy), InFlight: w.InFlight, GivenUp: w.GivenUp,
		At: toMillis(w.At), Reverses: toMillis(w.Reverses), Earlier: each(w.Earlier, e.policy),
	}
}

func (e *encoder) request(r ledger.Request) storedRequest {
	stored := storedRequest{
		ID: r.ID, Op: r.Op, Claim: r.Claim, Stack: e.text(r.Owner.StackID), Resource: r.Owner.LogicalID, Seq: r.Seq, storedTerms: e.terms(r.Terms),
		Rollback: r.Rollback, Committed: r.Committed, NoRemovals: r.NoRemovals, Leave: r.Leave,
		SkipListed: r.SkipListed, Teardown: r.Teardown, StopIfGone: r.StopIfGone,
		ForceSince: toMillis(r.ForceSince), TagsChanged: toMillis(r.TagsChanged), Operator: r.Operator,
		Received: toMillis(r.Received), Deadline: toMillis(r.Deadline),
	}
	if r.Successor != nil {
		stored.Successor = new(e.terms(*r.Successor))
	}
	if renamed := r.Renamed; renamed != nil {
		stored.Renamed = &storedRenamed{
			Claim: e.claim(&renamed.Claim), Origins: renamed.Origins, Others: each(renamed.Others, e.policy), Original: e.policy(renamed.Original),
			Listed: renamed.Listed,
		}
	}
	return stored
}

func (e *encoder) job(j *ledger.Job) storedJob {
	stored := storedJob{
		storedRequest: e.request(j.Request), Stage: j.Stage, Taken: toMillis(j.Taken), storedReport: e.report(j.Report),
		storedMarks: e.marks(j.Marks), Unproven: e.marks(j.Unproven),
	}
	if before := j.Before; before != nil {
		stored.Before = &storedBefore{storedTerms: e.terms(before.Terms), Seq: before.Seq, Principal: e.text(before.Principal)}
	}
	return stored
}

func (e *encoder) marks(marks []ledger.Mark) (stored storedMarks) {
	for _, mark := range marks {
		byReason := &stored.Marks
		if mark.Boundary {
			byReason = &stored.BoundaryMarks
		}
		if *byReason == nil {
			*byReason = map[ledger.Reason][]ref{}
		}
		(*byReason)[mark.Reason] = append((*byReason)[mark.Reason], e.policy(mark.Policy))
	}
	return stored
}

func (e *encoder) report(r ledger.Report) storedReport {
	return storedReport{
		Failure: e.text(r.Failure), Notes: each(r.Notes, e.text), Left: each(r.Left, e.policy),
		NotRestored: each(r.NotRestored, e.policy), Unprovisioned: r.Unprovisioned,
	}
}
