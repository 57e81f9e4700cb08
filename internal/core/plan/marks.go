package plan

import (
	"slices"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/targets"
)

// subject is what one write changes: a policy's attachment, or the boundary.
type subject struct {
	policy attach.Policy
}

// theBoundary is the subject with no policy.
var theBoundary subject

func (s subject) key() string { return s.policy.Key() }

func (s subject) has(mark ledger.Mark) bool {
	if s == theBoundary {
		return mark.Boundary
	}
	return !mark.Boundary && mark.Policy.Is(s.policy)
}

func subjectOf(change targets.Change) subject {
	if change.Action == targets.SetBoundary {
		return theBoundary
	}
	return subject{change.Policy}
}

// marking is one job's mark.
type marking struct {
	ledger.Mark
	job *ledger.Job
}

// markings are all the marks on one subject, oldest job first.
type markings []marking

// because is those with one of the reasons.
func (m markings) because(reasons ...ledger.Reason) markings {
	return filter(m, func(mark marking) bool { return slices.Contains(reasons, mark.Reason) })
}

func (m markings) any(reasons ...ledger.Reason) bool { return len(m.because(reasons...)) > 0 }

// askingFor is the marks that ask for the change.
func (m markings) askingFor(change targets.Change) markings {
	switch change.Action {
	case targets.Attach:
		return m.because(ledger.Claimed, ledger.Returned, ledger.PutBack)
	case targets.Detach:
		return m.because(ledger.Released, ledger.Excluded, ledger.Forced, ledger.Yielded)
	}
	return m
}

func (s *State) marksOn(subject subject) (marks markings) {
	for _, job := range s.Ledger.Jobs {
		for _, mark := range job.Marks {
			if subject.has(mark) {
				marks = append(marks, marking{mark, job})
			}
		}
	}
	return marks
}

// marked is every subject that has a mark, in the order of the jobs.
func (s *State) marked() (subjects []subject) {
	seen := map[string]bool{}
	for _, job := range s.Ledger.Jobs {
		for _, mark := range job.Marks {
			next := subject{mark.Policy}
			if mark.Boundary {
				next = theBoundary
			}
			if key := next.key(); !seen[key] {
				seen[key], subjects = true, append(subjects, next)
			}
		}
	}
	return subjects
}

func mark(job *ledger.Job, reason ledger.Reason, policy attach.Policy) {
	job.Marks = with(job.Marks, ledger.Mark{Reason: reason, Policy: policy})
}

// markBoundary replaces the job's mark on the boundary, since there is only one.
func markBoundary(job *ledger.Job, reason ledger.Reason, policy attach.Policy) {
	unmark(job, theBoundary)
	job.Marks = append(job.Marks, ledger.Mark{Reason: reason, Policy: policy, Boundary: true})
}

func unmark(job *ledger.Job, subject subject) {
	job.Marks = filter(job.Marks, func(mark ledger.Mark) bool { return !subject.has(mark) })
}

// keepMarks drops the job's marks, the unproven ones too, but those with one of the reasons.
func keepMarks(job *ledger.Job, reasons ...ledger.Reason) {
	kept := func(mark ledger.Mark) bool { return slices.Contains(reasons, mark.Reason) }
	job.Marks, job.Unproven = filter(job.Marks, kept), filter(job.Unproven, kept)
}
