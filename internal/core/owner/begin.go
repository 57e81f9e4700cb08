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

// always lets ForceDetach act on a principal of any age.
var always = time.Unix(1, 0).UTC()

// Late reports whether a later event has already arrived. At a tie a Delete is later.
func (r *Record) Late(event Event) bool {
	return event.Sent.Before(r.Latest.Sent) || event.Sent.Equal(r.Latest.Sent) && r.Latest.Kind == Delete && event.Kind != Delete
}

// NeedsDeploy reports whether the event's meaning depends on the stack's status.
func (r *Record) NeedsDeploy(event Event) bool {
	named := r.Entry(event.PhysicalID)
	switch event.Kind {
	case Create:
		return false
	case Update:
		// A rollback returns to properties that we have seen.
		seen, _ := r.lastWith(event.Properties)
		return named != nil && !r.Late(event) && seen >= 0
	}
	return named != nil && named.rollsBackDifferently() || len(r.unheard(event)) > 0
}

// NeedsHeldID reports whether the event's meaning depends on which physical id
// the stack holds for the resource.
func (r *Record) NeedsHeldID(event Event) bool {
	return event.Kind == Delete && KindOfID(event.PhysicalID) != RecordedID &&
		slices.ContainsFunc(r.unheard(event), func(entry *Entry) bool { return entry.Answered })
}

// lastWith finds the newest version with these properties, and its entry's index or -1.
func (r *Record) lastWith(properties string) (int, Version) {
	for i, entry := range slices.Backward(r.Entries) {
		for _, version := range slices.Backward(entry.Versions) {
			if entry.Going == nil && version.Properties == properties {
				return i, version
			}
		}
	}
	return -1, Version{}
}

// rollsBackDifferently reports whether a Delete in a rollback could differ from
// an ordinary one. Another stack's rollback can turn a policy that we attached
// into one that was there before, so a claim that would adopt it always might.
func (e *Entry) rollsBackDifferently() bool {
	return e.Undoable || e.Spec.Purpose == attach.ForceDetach || e.Spec.IfAlreadyAttached == attach.Adopt || e.Spec.Exclusive != attach.Shared
}

// Restored is the spec that a rollback's Update returns to, if it is the named
// claim's own. Its properties then need no lookup, which might no longer work.
func (r *Record) Restored(event Event, deploy Deploy) (attach.Spec, bool) {
	if named := r.live(event.PhysicalID); named != nil && deploy.RollingBack && event.Properties == named.now().Properties {
		return named.Spec, true
	}
	return attach.Spec{}, false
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
		for _, earlier := range r.Attempts {
			if earlier.Claim != "" {
				r.Fail(earlier, Overtaken)
			}
		}
	}
	attempt := &Attempt{Key: event.Key, Received: event.Received, Seq: r.nextSeq(), Failure: failure}
	r.Attempts = append(r.Attempts, attempt)
	switch {
	case event.Kind == Delete:
		// Without the stack's status we could not tell what must go.
		if failure == "" {
			r.beginDelete(attempt, event, deploy)
		}
	case late:
		attempt.Failure = Overtaken
	default:
		r.beginClaim(attempt, event, deploy, spec)
	}
	if !late {
		r.Latest = Latest{Sent: event.Sent, Kind: event.Kind}
	}
	return attempt
}

func (r *Record) beginClaim(attempt *Attempt, event Event, deploy Deploy, spec attach.Spec) {
	named := r.live(event.PhysicalID)
	attempt.Rollback = deploy.RollingBack
	if event.Kind == Update {
		// CloudFormation holds the id that it names, so any made after that one are strays.
		for _, stray := range r.unheard(event) {
			r.release(stray, Going{By: attempt.Key, Seq: attempt.Seq, Rollback: true, ForceSince: deploy.Began})
		}
	}
	if attempt.Failure != "" {
		return
	}
	amends := named != nil && named.Spec.SameSet(spec)
	if named != nil {
		named.Named, named.RolledBack, attempt.Committed = true, nil, named.now().Seq
		if attempt.Rollback {
			r.rollBack(attempt, event, deploy)
		}
	}
	if !amends {
		attempt.Claim, attempt.Committed = event.ClaimID(), 0
		r.Entries = append(r.Entries, &Entry{
			ID: attempt.Claim, Spec: spec, Replaces: event.PhysicalID, Sent: event.Sent, Restores: deploy.RollingBack,
			Versions: []Version{{Seq: attempt.Seq, Properties: event.Properties}},
		})
		return
	}
	attempt.Claim, named.RolledBack = named.ID, nil
	attempt.Amendment = &attach.Spec{Options: spec.Options, Attributes: spec.Attributes}
	// An eviction goes when it is rolled back, or is too old for any rollback to reach.
	r.releaseEvictions(named, Going{By: attempt.Key, Seq: attempt.Seq, Rollback: true, Committed: attempt.Committed},
		func(seq int64) bool { return seq > attempt.Committed || seq < named.Versions[0].Seq })
}

// rollBack finds the version that a rollback's Update returns to. What was done
// after it is undone: now if the Update keeps the claim, or else by the cleanup's Deletes.
func (r *Record) rollBack(attempt *Attempt, event Event, deploy Deploy) {
	from, version := r.lastWith(event.Properties)
	switch {
	case from < 0:
		return
	case version.Undone:
		// A cancelled Update to earlier properties ran late, and looked like the
		// rollback. This is the real one, and must do again what that one undid.
		attempt.Rollback = false
		return
	}
	attempt.Committed = version.Seq
	for _, entry := range r.Entries[from:] {
		for i := range entry.Versions {
			if entry.Parent == "" && entry.Versions[i].Seq > version.Seq {
				entry.Versions[i].Undone = true
				entry.RolledBack = &Going{Rollback: true, Committed: version.Seq, ForceSince: deploy.Began}
			}
		}
	}
}

func (r *Record) beginDelete(attempt *Attempt, event Event, deploy Deploy) {
	going := Going{By: attempt.Key, Seq: attempt.Seq}
	// At other times an unheard Create may be deleted only to be tried again.
	var forceSince time.Time
	switch {
	case deploy.RollingBack || deploy.Removed:
		forceSince = deploy.Began
	case deploy.Deleting || deploy.CleaningUp:
		forceSince = always
	}

	unheard := r.unheard(event)
	foreign := KindOfID(event.PhysicalID) != RecordedID
	restored := slices.ContainsFunc(unheard, func(entry *Entry) bool { return entry.Restores })
	switch {
	case foreign:
		// If the Create was retried and heard, this is only the first try's Delete.
		// Which id a stack shows during its cleanup is not documented.
		if deploy.CleaningUp && deploy.HeldID != "" && len(unheard) > 0 {
			unheard = unheard[:len(unheard)-1]
		}
		unheard = slices.DeleteFunc(unheard, func(entry *Entry) bool { return entry.ID == deploy.HeldID })
	case !deploy.Deleting && !deploy.Removed && len(unheard) > 0:
		// The newer claims are the ones that replaced it. But one from a failed deploy
		// may never have been heard, and the resource may be leaving the stack.
		failed := deploy.RollingBack || unheard[len(unheard)-1].Sent.Before(deploy.Updated)
		attempt.Strays, unheard = failed && !restored, nil
	}
	for _, stray := range unheard {
		r.release(stray, Going{By: going.By, Seq: going.Seq, Rollback: true, ForceSince: forceSince})
	}
	// What earlier events could not release is now this one's duty.
	for _, entry := range r.Entries {
		if entry.Going != nil && (foreign || entry.Going.Rollback || entry.ID == event.PhysicalID || entry.Parent == event.PhysicalID) {
			entry.Going.By, entry.Going.Seq = going.By, going.Seq
		}
	}

	named := r.Entry(event.PhysicalID)
	switch {
	case named == nil:
		attempt.Unknown = !foreign && !slices.Contains(r.Released, event.PhysicalID)
		return
	case !named.Answered:
		going.Rollback = true
	case named.RolledBack != nil:
		going.Rollback, going.Committed, going.ForceSince = true, named.RolledBack.Committed, named.RolledBack.ForceSince
	case deploy.RollingBack && !restored:
		going.Rollback, going.ForceSince = true, deploy.Began
	case named.Going != nil && named.Going.Rollback:
		return
	default:
		going.ForceSince = always
	}
	r.release(named, going)
}

// unheard is the claims that CloudFormation would not have named the event's id
// after hearing of, were the event an Update. Its answer may have come too late.
func (r *Record) unheard(event Event) []*Entry {
	named := slices.IndexFunc(r.Entries, func(e *Entry) bool { return e.ID == event.PhysicalID })
	var unheard []*Entry
	for i, entry := range r.Entries {
		var newer bool
		switch {
		case entry.Parent != "" || entry.Sent.After(event.Sent):
		case entry.Going != nil && (event.Kind == Delete || !entry.Going.Rollback):
		case named >= 0:
			newer = i > named
		case entry.Replaces == "":
			newer = event.Kind == Delete && !entry.Named && KindOfID(event.PhysicalID) != RecordedID
		default:
			newer = entry.Replaces == event.PhysicalID
		}
		if newer {
			unheard = append(unheard, entry)
		}
	}
	return unheard
}
