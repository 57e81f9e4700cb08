package drift

import (
	"cmp"
	"slices"
	"sync"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
)

// Kind says what is wrong.
type Kind string

// The kinds of finding.
const (
	// Missing is a claimed policy or boundary that the target lacks.
	Missing Kind = "missing"
	// Extra is an unclaimed attachment that an exclusive claim forbids.
	Extra Kind = "extra"
	// Owed is a permission set whose accounts may lack its last change.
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
	// Gone is a claim whose target no longer exists.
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
	Claim  string        `json:"claim,omitempty"`
	Owner  attach.Owner  `json:"owner,omitzero"`
	Detail string        `json:"detail"`
	// Eviction is set when the claim is on other targets and its policy is
	// exclusive to them. MaxRemovals is the resource's own.
	Eviction *ledger.Terms `json:"-"`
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
	NotChecked []string `json:"notChecked,omitempty"`
	// Deploying names the stacks of the resources that were passed over because they are changing.
	Deploying []string `json:"deploying,omitempty"`
	// MayLackClaims says that a resource was seen whose claim the table may lack.
	// Until that is settled, a policy that looks unclaimed may not be.
	MayLackClaims bool `json:"-"`
}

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
func (r *Report) passOver(resource attach.Owner) {
	r.NotChecked = append(r.NotChecked, resource.String()+", which a deploy is changing")
	r.Deploying = append(r.Deploying, resource.StackName())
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
	t.MayLackClaims = t.MayLackClaims || part.MayLackClaims
}

// sorted is the report in an order that does not depend on timing.
func (t *tally) sorted() Report {
	r := t.Report
	r.Findings = append([]Finding{}, r.Findings...)
	slices.SortFunc(r.Findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Target.Key(), b.Target.Key()), cmp.Compare(a.Kind, b.Kind),
			cmp.Compare(a.Policy, b.Policy), cmp.Compare(a.Owner.String(), b.Owner.String()), cmp.Compare(a.Claim, b.Claim))
	})
	r.NotChecked = slices.Compact(slices.Sorted(slices.Values(r.NotChecked)))
	r.Deploying = slices.Compact(slices.Sorted(slices.Values(r.Deploying)))
	return r
}
