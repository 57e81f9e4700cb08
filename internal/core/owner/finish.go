package owner

import (
	"maps"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// Evict records the principals from which the attempt will take its policy.
func (r *Record) Evict(attempt *Attempt, principals []attach.Target) {
	spec := r.Spec(attempt)
	spec.Targets, spec.Attributes = principals, nil
	r.Entries = append(r.Entries, &Entry{ID: attempt.EvictionID(), Parent: attempt.Claim, Spec: spec, Versions: []Version{{Seq: attempt.Seq}}})
}

// Fail decides that the attempt has failed, and that what it claimed must go.
func (r *Record) Fail(attempt *Attempt, reason string) {
	if attempt.Failure != "" {
		return
	}
	attempt.Failure = reason
	going := Going{By: attempt.Key, Seq: attempt.Seq + 1, Rollback: true}
	if eviction := r.live(attempt.EvictionID()); eviction != nil {
		r.release(eviction, going)
	}
	if entry := r.live(attempt.Claim); entry != nil && attempt.Amendment == nil {
		r.release(entry, going)
	}
}

// Finish ends the attempt and gives its answer.
func (r *Record) Finish(attempt *Attempt, event Event) Answer {
	r.Attempts = slices.DeleteFunc(r.Attempts, func(a *Attempt) bool { return a == attempt })
	r.Entries = slices.DeleteFunc(r.Entries, func(entry *Entry) bool {
		if entry.Going == nil {
			return false
		}
		done, tried := attempt.Done[ledger.RequestID(entry.ID, entry.Going.Seq)]
		gone := tried && done == len(entry.Spec.Targets)
		if gone && entry.Parent == "" {
			r.remember(entry.ID)
		}
		return gone
	})

	if attempt.Failure != "" {
		if event.Kind == Create {
			r.remember(event.ClaimID())
		}
		return Answer{PhysicalID: event.FailedID(true), Failure: attempt.Failure}
	}
	answer := Answer{PhysicalID: event.PhysicalID, Strays: attempt.Strays}
	if len(attempt.Left) > 0 {
		answer.Note = "Left attached, because the provider's allow-lists do not cover removing them: " + strings.Join(attempt.Left, ", ")
	}
	if event.Kind == Delete {
		return answer
	}

	entry := r.Entry(attempt.Claim)
	entry.Spec, entry.Answered, entry.Undoable = r.Spec(attempt), true, attempt.Undoable
	if attempt.Amendment != nil {
		kept := entry.Versions[max(0, len(entry.Versions)-maxVersions+1):]
		entry.Versions = append(kept, Version{Seq: attempt.Seq, Properties: event.Properties})
	}
	answer.PhysicalID, answer.Data = entry.ID, map[string]string{}
	maps.Copy(answer.Data, entry.Spec.Attributes)
	if entry.Spec.Exclusive != attach.Shared {
		answer.Data[props.NotRemoved] = strings.Join(attempt.Left, ",")
	}
	return answer
}
