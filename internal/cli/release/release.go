// Package release drops the claims whose stack or resource is gone.
package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/cli/change"
	"github.com/policylatch/policylatch/internal/cli/command"
	"github.com/policylatch/policylatch/internal/cli/scan"
	"github.com/policylatch/policylatch/internal/cli/session"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/assign"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/owner"
	"github.com/policylatch/policylatch/internal/engine/assigner"
	"github.com/policylatch/policylatch/internal/engine/drift"
	"github.com/policylatch/policylatch/internal/engine/round"
	"github.com/policylatch/policylatch/internal/engine/stackwalk"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// Command is "policylatch release".
func Command() *cobra.Command {
	var (
		consent       terminal.Consent
		options       scan.Options
		detach, leave bool
	)
	cmd := &cobra.Command{
		Use:   "release (--detach | --leave) CLAIM...",
		Short: "Drop a claim whose stack or resource is gone",
		Long: "Drop a claim whose stack or resource is gone, on each of its targets.\n" +
			"A CLAIM is a physical id or STACK/RESOURCE, as drift shows them.",
		Example: "  policylatch release --detach old-app/Queue",
		Args:    command.Arguments(1, command.Many), ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE: func(*cobra.Command, []string) error {
			if detach == leave {
				return errors.New("give one of --detach, to detach what no other claim wants, and --leave, to leave it attached")
			}
			return nil
		},
		RunE: session.Online(func(ctx context.Context, s *session.Session, args []string) (session.Result, error) {
			p, err := planRelease(ctx, s, args, leave, options)
			if err != nil {
				return session.Result{}, err
			}
			return p.CarryOut(ctx, consent, func() error { return forget(ctx, s, p.Actions) })
		}),
	}
	cmd.Flags().BoolVar(&detach, "detach", false, "detach as deleting the resource would have")
	cmd.Flags().BoolVar(&leave, "leave", false, "leave the policies attached, and unclaimed")
	consent.AddFlags(cmd)
	options.Regions.AddFlag(cmd, "other installs' stacks")
	return cmd
}

func planRelease(ctx context.Context, s *session.Session, names []string, leave bool, options scan.Options) (*change.Plan, error) {
	contents, err := s.Scanner.ReadTable(ctx)
	if err != nil {
		return nil, err
	}
	var orphans []string
	for _, name := range names {
		ids, err := orphansNamed(ctx, s, claimsIn(contents), name)
		if err != nil {
			return nil, err
		}
		orphans = append(orphans, ids...)
	}
	var report drift.Report
	if !leave {
		// After a restore, the table may lack the resource that replaced an orphan, which usually wants the same policies.
		if report, err = options.Scanner(s).Lost(ctx, contents); err != nil {
			return nil, err
		}
	}
	p := change.NewPlan(s, report.View, report.NotChecked)
	for i, snapshot := range contents.Snapshots {
		for _, claim := range snapshot.Ledger.Claims {
			if id, _, _ := strings.Cut(claim.ID, owner.EvictionInfix); !slices.Contains(orphans, id) {
				continue
			}
			a := &change.Action{
				Target: snapshot.Ledger.Target, What: "release", Claim: claim.ID, Owner: claim.Owner, Result: change.Planned,
				Request: ledger.Request{Op: ledger.OpRelease, Claim: claim.ID, Owner: claim.Owner, Seq: claim.Seq + 1, Leave: leave},
			}
			if err := p.Rehearse(ctx, a); err != nil {
				return nil, err
			}
			p.Actions = append(p.Actions, a)
		}
		s.Progress("Working", i+1, len(contents.Snapshots))
	}
	for _, key := range slices.Sorted(maps.Keys(contents.Sets)) {
		if err := planRules(ctx, s, p, contents, contents.Sets[key], orphans, leave); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// planRules adds the releases of the orphans that are rules on the set.
func planRules(ctx context.Context, s *session.Session, p *change.Plan, contents drift.Contents, set *assign.Set, orphans []string, leave bool) (err error) {
	var requests []*assign.Request
	for _, rule := range drift.Rules(set) {
		if slices.Contains(orphans, rule.Claim) {
			spec := cmp.Or(contents.Spec(rule), &attach.Spec{Rule: &attach.Rule{}})
			request := &assign.Request{Op: assign.Release, Claim: rule.Claim, Owner: rule.Owner, Seq: rule.Seq + 1, Spec: *spec, Since: time.Now(), Leave: leave}
			if requests = append(requests, request); request.NeedsTree(set.Rules, s.Provider.Limits) {
				if request.Tree, err = s.Scanner.Tree(ctx); err != nil {
					return err
				}
			}
		}
	}
	if len(requests) == 0 {
		return nil
	}
	rehearsals, err := assigner.New(s.Provider, round.Engine{}).RehearseInTurn(ctx, set.Target, requests)
	for i, rehearsal := range rehearsals {
		a := &change.Action{Target: set.Target, What: "release", Claim: requests[i].Claim, Owner: requests[i].Owner, Result: change.Planned, Notes: rehearsal.Report.Notes()}
		p.Assign(a, *requests[i], rehearsal.Changes)
		p.Actions = append(p.Actions, a)
	}
	return err
}

// forget takes each claim that has gone from all its targets out of its resource's
// record, so that the scheduled pass and later scans have no more to do for it.
func forget(ctx context.Context, s *session.Session, actions []*change.Action) error {
	released := map[claim]bool{}
	for _, a := range actions {
		id, _, _ := strings.Cut(a.Claim, owner.EvictionInfix)
		earlier, seen := released[claim{id, a.Owner}]
		released[claim{id, a.Owner}] = a.Result == change.Done && (earlier || !seen)
	}
	maps.DeleteFunc(released, func(_ claim, done bool) bool { return !done })
	for c := range released {
		event := owner.Event{Owner: c.Owner}
		record, _, err := s.Provider.Records.Load(ctx, event)
		if err == nil && record.Claim(c.ID) != nil {
			record.Claims = slices.DeleteFunc(record.Claims, func(recorded *owner.Claim) bool { return recorded.ID == c.ID || recorded.Parent == c.ID })
			err = s.Provider.Records.Save(ctx, event, record, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// claim is a claim on attachments, or a rule.
type claim struct {
	ID    string
	Owner attach.Owner
}

func claimsIn(contents drift.Contents) (claims []claim) {
	for _, snapshot := range contents.Snapshots {
		for _, c := range drift.Claims(snapshot.Ledger) {
			claims = append(claims, claim{c.ID, c.Owner})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(contents.Sets)) {
		for _, rule := range drift.Rules(contents.Sets[key]) {
			claims = append(claims, claim{rule.Claim, rule.Owner})
		}
	}
	return claims
}

// orphansNamed is the ids of the orphaned claims that a CLAIM argument names. A stack
// that was made again has live claims of the same names, and those are left alone.
func orphansNamed(ctx context.Context, s *session.Session, claims []claim, name string) ([]string, error) {
	// A stack in another region needs its @REGION only if a stack elsewhere has the same name.
	var exact, elsewhere []claim
	for _, claim := range claims {
		if claim.ID == name || s.Scanner.Name(claim.Owner) == name || stackwalk.Name(claim.Owner, "") == name {
			exact = append(exact, claim)
		} else if claim.Owner.String() == name {
			elsewhere = append(elsewhere, claim)
		}
	}
	if len(exact) == 0 {
		for _, claim := range elsewhere {
			if first, other := s.Scanner.Name(elsewhere[0].Owner), s.Scanner.Name(claim.Owner); first != other {
				return nil, fmt.Errorf("%s could be %s or %s; give one of those", name, first, other)
			}
		}
		exact = elsewhere
	}
	var ids []string
	refusal := fmt.Errorf("there is no claim %s; give a physical id or STACK/RESOURCE, as \"policylatch drift\" shows them", props.Quote(name))
	for _, claim := range exact {
		switch standing, err := s.Scanner.Standing(ctx, claim.Owner, claim.ID); {
		case err != nil:
			return nil, err
		case standing.Orphaned():
			ids = append(ids, claim.ID)
		case standing == drift.Deploying:
			refusal = fmt.Errorf("stack %s is in the middle of a deploy, so %s was not released; finish the deploy or roll it back", claim.Owner.StackName(), s.Scanner.Name(claim.Owner))
		default:
			refusal = fmt.Errorf("%s still exists, so its claim was not released; remove the resource from its stack instead", s.Scanner.Name(claim.Owner))
		}
	}
	if len(ids) == 0 {
		return nil, refusal
	}
	return ids, nil
}
