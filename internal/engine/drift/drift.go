// Package drift compares the ledgers with what AWS shows. It only reads, takes
// no lock, and paces its calls so that deploys keep their share of each rate limit.
package drift

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/policylatch/policylatch/internal/aws/pace"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/engine/provider"
	"github.com/policylatch/policylatch/internal/parallel"
	"github.com/policylatch/policylatch/internal/store/ledgers"
)

// width is how many targets of one service are read at a time, which is enough to take every turn.
const width = 4

// Kind says how AWS differs from a ledger.
type Kind string

// The kinds of finding.
const (
	// Missing is a claimed policy or boundary that the target lacks.
	Missing Kind = "missing"
	// Extra is an unclaimed attachment that an exclusive claim forbids.
	Extra Kind = "extra"
	// Owed is a permission set whose accounts may lack its last change.
	Owed Kind = "owed"
	// Remade is a claim made for an earlier principal of the target's name.
	Remade Kind = "remade"
	// Gone is a claim whose target no longer exists.
	Gone Kind = "gone"
	// Orphaned is a claim whose stack or resource no longer exists.
	Orphaned Kind = "orphaned"
)

// Finding is one difference.
type Finding struct {
	Kind   Kind          `json:"kind"`
	Target attach.Target `json:"target"`
	Policy attach.Policy `json:"policy,omitempty"`
	Claim  string        `json:"claim,omitempty"`
	Owner  attach.Owner  `json:"owner,omitzero"`
	Detail string        `json:"detail"`
	// Eviction is set when the claim is on other targets and its policy is
	// exclusive to them. MaxRemovals is the resource's own.
	Eviction *ledger.Terms `json:"-"`
}

// Report is the result of a scan.
type Report struct {
	// Targets and Claims count what was checked.
	Targets  int       `json:"targets"`
	Claims   int       `json:"claims"`
	Findings []Finding `json:"findings"`
	// Deploying names the stacks whose claims were passed over, because they
	// are in the middle of a deploy.
	Deploying []string `json:"deploying,omitempty"`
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

// Scanner reads one install. It reads each stack once, so make a new one for each scan.
type Scanner struct {
	// Progress, if set, is told of each finished target, by one goroutine at a time.
	Progress func(done, total int)

	provider *provider.Provider
	pace     *pace.Limiters
	stacks   stackCache
}

// New returns a scanner. It makes no call.
func New(p *provider.Provider) *Scanner { return &Scanner{provider: p, pace: pace.New()} }

// Scan checks the given targets, or all. With an error the scan is unfinished,
// and the report holds what was found until then.
func (s *Scanner) Scan(ctx context.Context, only ...attach.Target) (Report, error) {
	report := Report{Findings: []Finding{}}
	contents, err := s.ReadTable(ctx)
	if err != nil {
		return report, err
	}
	wanted := func(target attach.Target) bool {
		return len(only) == 0 || slices.ContainsFunc(only, func(t attach.Target) bool { return t.Key() == target.Key() })
	}
	snapshots := slices.DeleteFunc(contents.Snapshots, func(s ledgers.Snapshot) bool { return !wanted(s.Ledger.Target) })

	var mu sync.Mutex
	err = s.Each(snapshots, func(i int) error {
		findings, err := s.inspect(ctx, snapshots[i])
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		report.Targets++
		report.Claims += len(Claims(snapshots[i].Ledger))
		report.Findings = append(report.Findings, findings...)
		return nil
	})
	for _, record := range contents.exclusive {
		if err == nil {
			var findings []Finding
			findings, err = s.strays(ctx, record, wanted)
			report.Findings = append(report.Findings, findings...)
		}
	}
	slices.SortFunc(report.Findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Target.Key(), b.Target.Key()), cmp.Compare(a.Kind, b.Kind),
			cmp.Compare(a.Policy, b.Policy), cmp.Compare(a.Owner.String(), b.Owner.String()), cmp.Compare(a.Claim, b.Claim))
	})
	report.Deploying = s.stacks.passedOver()
	return report, err
}

// Each calls work for every snapshot and reports progress. IAM and Identity
// Center have separate limits, so their targets are worked on side by side.
func (s *Scanner) Each(snapshots []ledgers.Snapshot, work func(i int) error) error {
	var (
		principals, sets []int
		mu               sync.Mutex
		done             int
	)
	for i, snapshot := range snapshots {
		if snapshot.Ledger.Target.Kind == attach.PermissionSet {
			sets = append(sets, i)
		} else {
			principals = append(principals, i)
		}
	}
	lane := func(indexes []int) func() error {
		return func() error {
			_, err := parallel.Each(len(indexes), width, func(i int) error {
				err := work(indexes[i])
				mu.Lock()
				defer mu.Unlock()
				if done++; s.Progress != nil {
					s.Progress(done, len(snapshots))
				}
				return err
			})
			return err
		}
	}
	return parallel.All(lane(principals), lane(sets))
}

// Claims is the ledger's claims without the bookkeeping of exclusive policies.
func Claims(l *ledger.Ledger) []*ledger.Claim {
	return slices.DeleteFunc(slices.Clone(l.Claims), func(claim *ledger.Claim) bool { return claim.Evict != "" })
}
