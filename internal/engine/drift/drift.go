// Package drift compares the table with what IAM, Identity Center and the stacks
// show. It only reads, takes no lock, and paces its calls so that deploys keep
// their share of each rate limit. Whatever it does not check, it says.
package drift

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/policylatch/policylatch/internal/aws/pace"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/org"
	"github.com/policylatch/policylatch/internal/engine/coverage"
	"github.com/policylatch/policylatch/internal/engine/provider"
	"github.com/policylatch/policylatch/internal/parallel"
	"github.com/policylatch/policylatch/internal/store/ledgers"
)

// width is how many targets of one service are read at a time.
const width = 4

// Scanner reads one install. It reads each stack once, so make a new one for each scan.
type Scanner struct {
	// Progress, if set, is told how far a stage has come, from several goroutines.
	Progress func(stage string, done, total int)
	// OtherRegions, if set, lists where else to search for lost claims, besides the
	// provider's own region and the claimed ones, which the table names.
	OtherRegions func(ctx context.Context, claimed []string) ([]string, coverage.Gaps)
	// ClaimsOnly leaves out the search for lost claims, which reads every stack.
	ClaimsOnly bool

	provider *provider.Provider
	pace     *pace.Limiters
	stacks   stackCache
	tree     parallel.Once[*org.Tree]
}

// New returns a scanner. It makes no call.
func New(p *provider.Provider) *Scanner {
	return &Scanner{provider: p, pace: pace.New()}
}

// Paced has the calls under the context share the scanner's rate limits.
func (s *Scanner) Paced(ctx context.Context) context.Context { return pace.With(ctx, s.pace) }

// selection is the keys of the targets that a scan is about. An empty one has them all.
type selection map[string]bool

func (s selection) has(target attach.Target) bool { return len(s) == 0 || s[target.Key()] }

// Scan checks the given targets, or all. With an error the scan is unfinished,
// and the report holds what was found until then.
func (s *Scanner) Scan(ctx context.Context, only ...attach.Target) (Report, error) {
	wanted := selection{}
	for _, target := range only {
		wanted[target.Key()] = true
	}
	var total tally
	contents, err := s.ReadTable(ctx)
	if err == nil {
		err = s.checkClaims(ctx, contents, wanted, &total)
	}
	if err == nil {
		err = s.checkRules(ctx, contents, wanted, &total)
	}
	if err == nil {
		err = s.findLost(ctx, contents, wanted, &total)
	}
	for _, key := range slices.Sorted(maps.Keys(contents.Agenda.Holds)) {
		if hold := contents.Agenda.Holds[key]; wanted.has(hold.Target) {
			total.Holds = append(total.Holds, hold)
		}
	}
	total.Findings = withoutDeclaredExtras(total.Findings)
	return total.report(err), err
}

// Lost is the part of a scan that searches the stacks for claims which the table lacks.
func (s *Scanner) Lost(ctx context.Context, contents Contents) (Report, error) {
	var total tally
	err := s.findLost(ctx, contents, nil, &total)
	return total.report(err), err
}

func (s *Scanner) checkClaims(ctx context.Context, contents Contents, wanted selection, total *tally) error {
	snapshots := slices.DeleteFunc(slices.Clone(contents.Snapshots), func(s ledgers.Snapshot) bool { return !wanted.has(s.Ledger.Target) })
	err := s.Each(snapshots, func(i int) error {
		part, err := s.inspect(ctx, snapshots[i])
		total.add(part)
		return err
	})
	for _, record := range contents.records {
		if err == nil {
			var part Report
			part, err = s.strays(ctx, record, wanted)
			total.add(part)
		}
	}
	return err
}

// Each calls work for every snapshot and reports progress. IAM and Identity
// Center have separate limits, so their targets are worked on side by side.
func (s *Scanner) Each(snapshots []ledgers.Snapshot, work func(i int) error) error {
	var (
		principals, sets []int
		done             atomic.Int64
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
				if s.Progress != nil {
					s.Progress("Reading targets", int(done.Add(1)), len(snapshots))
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
