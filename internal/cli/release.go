package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/owner"
	"github.com/policylatch/policylatch/internal/engine/drift"
	"github.com/policylatch/policylatch/internal/spec/props"
	"github.com/policylatch/policylatch/internal/store/ledgers"
)

func (o *options) releaseCommand() *cobra.Command {
	var (
		c             consent
		detach, leave bool
	)
	cmd := &cobra.Command{
		Use:   "release (--detach | --leave) CLAIM...",
		Short: "Drop a claim whose stack or resource is gone",
		Long: "Drop a claim whose stack or resource is gone, on each of its targets.\n" +
			"A CLAIM is a physical id or STACK/RESOURCE, as drift shows them.",
		Example: "  policylatch release --detach old-app/Queue",
		Args:    arguments(1, many), ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE: func(*cobra.Command, []string) error {
			if detach == leave {
				return errors.New("give one of --detach, to detach what no other claim wants, and --leave, to leave it attached")
			}
			return nil
		},
		RunE: o.online(func(ctx context.Context, s *session, args []string) error {
			contents, err := s.scanner.ReadTable(ctx)
			if err != nil {
				return err
			}
			w := &work{}
			if w.Actions, err = s.planRelease(ctx, contents, args, leave); err != nil {
				return err
			}
			if err := s.spareLostClaims(ctx, contents, w); err != nil {
				return err
			}
			return s.carryOut(ctx, w, c, nil)
		}),
	}
	cmd.Flags().BoolVar(&detach, "detach", false, "detach as deleting the resource would have")
	cmd.Flags().BoolVar(&leave, "leave", false, "leave the policies attached, and unclaimed")
	c.addFlags(cmd)
	return cmd
}

// spareLostClaims skips the actions that would change a target while the table
// may lack a claim. After a restore, the resource that replaced an orphan is such
// a claim, and usually wants the same policies.
func (s *session) spareLostClaims(ctx context.Context, contents drift.Contents, w *work) error {
	if !slices.ContainsFunc(w.Actions, func(a *action) bool { return len(a.Changes) > 0 }) {
		return nil
	}
	s.scanner.Regions, w.NotChecked = s.otherInstalls(ctx)
	report, err := s.scanner.Lost(ctx, contents)
	w.NotChecked = append(w.NotChecked, report.NotChecked...)
	for _, a := range w.Actions {
		if len(a.Changes) > 0 && report.MayLackClaims {
			a.skip(`The table may lack a claim that wants these policies. Run "policylatch repair" first, or give --leave.`)
		}
	}
	return err
}

func (s *session) planRelease(ctx context.Context, contents drift.Contents, names []string, leave bool) ([]*action, error) {
	var orphans []string
	for _, name := range names {
		ids, err := s.orphans(ctx, contents.Snapshots, name)
		if err != nil {
			return nil, err
		}
		orphans = append(orphans, ids...)
	}
	var actions []*action
	rehearsals := s.rehearsals()
	for i, snapshot := range contents.Snapshots {
		for _, claim := range snapshot.Ledger.Claims {
			if id, _, _ := strings.Cut(claim.ID, owner.EvictionInfix); !slices.Contains(orphans, id) {
				continue
			}
			a := &action{
				Target: snapshot.Ledger.Target, What: "release", Claim: claim.ID, Owner: claim.Owner, Result: planned,
				request: ledger.Request{Op: ledger.OpRelease, Claim: claim.ID, Owner: claim.Owner, Seq: claim.Seq + 1, Leave: leave},
			}
			if err := rehearsals.rehearse(ctx, a); err != nil {
				return nil, err
			}
			actions = append(actions, a)
		}
		s.progress(i+1, len(contents.Snapshots))
	}
	return actions, nil
}

// orphans is the ids of the orphaned claims that a CLAIM argument names. A stack
// that was made again has live claims of the same names, and those are left alone.
func (s *session) orphans(ctx context.Context, snapshots []ledgers.Snapshot, name string) ([]string, error) {
	var ids []string
	refusal := fmt.Errorf("there is no claim %s; give a physical id or STACK/RESOURCE, as \"policylatch drift\" shows them", props.Quote(name))
	for _, snapshot := range snapshots {
		for _, claim := range drift.Claims(snapshot.Ledger) {
			if claim.ID != name && claim.Owner.String() != name || slices.Contains(ids, claim.ID) {
				continue
			}
			switch standing, err := s.scanner.Standing(ctx, claim.Owner, claim.ID); {
			case err != nil:
				return nil, err
			case standing.Orphaned():
				ids = append(ids, claim.ID)
			case standing == drift.Deploying:
				refusal = fmt.Errorf("stack %s is in the middle of a deploy, so %s was not released; finish the deploy or roll it back", claim.Owner.StackName(), claim.Owner)
			default:
				refusal = fmt.Errorf("%s still exists, so its claim was not released; remove the resource from its stack instead", claim.Owner)
			}
		}
	}
	if len(ids) == 0 {
		return nil, refusal
	}
	return ids, nil
}
