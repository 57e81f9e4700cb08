package drift

import (
	"cmp"
	"slices"
	"sync"

	"github.com/policylatch/policylatch/internal/aws/refusal"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/engine/coverage"
	"github.com/policylatch/policylatch/internal/store/agenda"
)

// Kind says what is wrong.
type Kind string

// The kinds of finding.
const (
	// Missing is a claimed policy, boundary or assignment that the target lacks.
	Missing Kind = "missing"
	// Extra is an unclaimed attachment or assignment that an exclusive claim forbids.
	Extra Kind = "extra"
	// Unfollowed is an account that has come under a rule, or left it, and has not been served yet.
	Unfollowed Kind = "unfollowed"
	// Owed is a permission set whose accounts may lack its last change, or work that an event left unfinished.
	Owed Kind = "owed"
	// Lost is a stack's resource whose claim the table lacks, or has with older options.
	Lost Kind = "lost"
	// Refused is a claim that should have gone, and that AWS would not let go.
	Refused Kind = "refused"
	// NotAllowed is a claim that the allow-lists no longer cover.
	NotAllowed Kind = "not-allowed"
	// Unreadable is a target that AWS will not show.
	Unreadable Kind = "unreadable"
	// Remade is a claim made for an earlier principal of the target's name.
	Remade Kind = "remade"
	// Gone is a claim whose target, or a rule's unit, group or user, no longer exists.
	Gone Kind = "gone"
	// Orphaned is a claim whose stack or resource no longer exists.
	Orphaned Kind = "orphaned"
)

// Finding is one thing that is wrong.
type Finding struct {
	Kind Kind `json:"kind"`
	// Target is empty only for a lost claim that has none, or whose targets are not known.
	Target attach.Target `json:"target,omitzero"`
	// Name is a permission set's. A scan does not look it up.
	Name   string        `json:"name,omitempty"`
	Policy attach.Policy `json:"policy,omitempty"`
	// Assignee and the account are set in place of Policy for an account assignment.
	Assignee    attach.Assignee `json:"principal,omitzero"`
	Account     string          `json:"account,omitempty"`
	AccountName string          `json:"accountName,omitempty"`
	Claim       string          `json:"claim,omitempty"`
	Owner       attach.Owner    `json:"owner,omitzero"`
	Detail      string          `json:"detail"`
	// Eviction is set when the claim is on other targets and its policy is
	// exclusive to them. MaxRemovals is the resource's own.
	Eviction *ledger.Terms `json:"-"`
	// OfRule says that the claim is a rule of assignments.
	OfRule bool `json:"-"`
	// Mending is set for a rule's finding that repair can put right. Its findings share it.
	Mending *Mending `json:"-"`
	// Declared is set for a lost claim that can be rebuilt. Its findings share it.
	Declared *Declared `json:"-"`
	// Obstacle says why a lost claim cannot be.
	Obstacle string `json:"-"`
}

// Report is the result of a scan.
type Report struct {
	// Targets and Claims count what was checked.
	Targets  int       `json:"targets"`
	Claims   int       `json:"claims"`
	Findings []Finding `json:"findings"`
	// NotChecked says what was passed over, and why. The findings say nothing about that.
	NotChecked coverage.Gaps `json:"-"`
	// Deploying names the stacks of the resources that were passed over because they are changing.
	Deploying []string `json:"deploying,omitempty"`
	// Holds are those on the scan's targets. A hold is no finding, but it should not be forgotten.
	Holds []agenda.Hold `json:"holds,omitempty"`
	// View says whether the table is known to have every stack's claims.
	View View `json:"-"`

	// mayLackClaims says that a resource was seen whose claim the table may lack.
	mayLackClaims bool
}

// View is what a scan established about the table. Only a scan can make a complete
// one, and whatever takes access away asks for one: without it, a policy that looks
// unclaimed may be a live stack's.
type View struct{ complete bool }

// Complete reports whether every stack was read, and the table has all their claims.
func (v View) Complete() bool { return v.complete }

// Count is the number of findings of one kind.
func (r Report) Count(kind Kind) (n int) {
	for _, finding := range r.Findings {
		if finding.Kind == kind {
			n++
		}
	}
	return n
}

// passOver notes a resource that is changing.
func (s *Scanner) passOver(r *Report, resource attach.Owner) {
	r.NotChecked = append(r.NotChecked, coverage.Noted("%s, which a deploy is changing", s.Name(resource))...)
	r.Deploying = append(r.Deploying, resource.StackName())
}

// unlessDenied turns a denial into a gap, so that the scan goes on, and returns any other error.
func (r *Report) unlessDenied(err error, format string, args ...any) error {
	if !refusal.Denied(err) {
		return err
	}
	r.NotChecked = append(r.NotChecked, coverage.Unread(err, format, args...)...)
	return nil
}

// tally gathers the parts of a report from several goroutines.
type tally struct {
	mu sync.Mutex
	Report
}

func (t *tally) add(part Report) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.Targets += part.Targets
	t.Claims += part.Claims
	t.Findings = append(t.Findings, part.Findings...)
	t.NotChecked = append(t.NotChecked, part.NotChecked...)
	t.Deploying = append(t.Deploying, part.Deploying...)
	t.mayLackClaims = t.mayLackClaims || part.mayLackClaims
}

// report ends a scan, which err stopped if it is not nil. Its order does not depend on timing.
func (t *tally) report(err error) Report {
	r := t.Report
	r.View.complete = err == nil && !r.mayLackClaims && !r.NotChecked.Partial() && r.Count(Lost) == 0
	r.Findings = append([]Finding{}, r.Findings...)
	slices.SortFunc(r.Findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Target.Key(), b.Target.Key()), cmp.Compare(a.Kind, b.Kind),
			cmp.Compare(a.Policy, b.Policy), cmp.Compare(a.Owner.String(), b.Owner.String()), cmp.Compare(a.Claim, b.Claim),
			cmp.Compare(a.Assignee.String(), b.Assignee.String()), cmp.Compare(a.Detail, b.Detail), cmp.Compare(a.AccountName, b.AccountName), cmp.Compare(a.Account, b.Account))
	})
	r.NotChecked = r.NotChecked.Sorted()
	r.Deploying = slices.Compact(slices.Sorted(slices.Values(r.Deploying)))
	return r
}
