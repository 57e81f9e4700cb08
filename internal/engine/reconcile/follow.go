package reconcile

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/assign"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/org"
	"github.com/policylatch/policylatch/internal/engine/lifecycle"
)

// move is a rule whose accounts are no longer those of the tree.
type move struct {
	claim
	// gaining are its sets to which an account has come, and differing all that are out of line.
	gaining, differing []attach.Target
	// overtaken says that a deploy or a later pass is to serve the accounts that have come.
	overtaken bool
}

// following is what a pass has read to find the moves.
type following struct {
	*pass
	tree  *org.Tree
	rules map[attach.Target]map[string]*assign.Rule
	sets  map[attach.Target]*assign.Set
	// located are the accounts that were asked about one by one. No other is changed.
	located map[string]bool
	// applying are the resources with a rule that an event is changing, or has left half changed.
	applying []attach.Owner
}

// follow serves the accounts that have come under a rule, and then those that have left one.
// In that order, an account that moves between two rules keeps what both give it, and its role.
func (s *pass) follow(ctx context.Context, claims []claim, invocation string) error {
	claims = slices.DeleteFunc(slices.Clone(claims), func(c claim) bool { return c.Spec.Rule == nil || !c.Spec.Rule.Follows() })
	if len(claims) == 0 {
		return nil
	}
	tree, err := s.Organization.Tree(ctx)
	if err != nil {
		return err
	}
	f := &following{pass: s, tree: tree, rules: map[attach.Target]map[string]*assign.Rule{}, sets: map[attach.Target]*assign.Set{}, located: map[string]bool{}}
	moves, err := f.findMoves(ctx, claims)
	if err != nil {
		return err
	}
	each(ctx, s, moves, assign.Outstanding, func(m *move) (err error) {
		if len(m.gaining) == 0 {
			return nil
		}
		if live, err := s.live(ctx, m.claim); !live {
			return err
		}
		m.overtaken, err = f.submit(ctx, assign.Grant, m.claim, m.gaining, nil)
		return err
	})
	pending := slices.DeleteFunc(slices.Clone(claims), func(c claim) bool {
		return !c.deploying && !slices.ContainsFunc(moves, func(m *move) bool { return m.ID == c.ID && m.overtaken })
	})
	each(ctx, s, moves, assign.Outstanding, func(m *move) error {
		_, err := f.submit(ctx, assign.Revoke, m.claim, m.differing, pending)
		return err
	})
	// An event that died could not ask for this, and its rule would never follow again.
	each(ctx, s, f.applying, width, func(resource attach.Owner) error {
		_, err := lifecycle.FinishLeftovers(ctx, s.Provider, s.log, resource, invocation)
		return err
	})
	return nil
}

// findMoves asks where each account that came or went is now, since a tree takes a while to read
// and an account can move meanwhile. The answer may bear on another rule, so it then compares again.
func (f *following) findMoves(ctx context.Context, claims []claim) ([]*move, error) {
	for {
		var moves []*move
		var unlocated []string
		for _, c := range claims {
			m, accounts, err := f.compare(ctx, c)
			if err != nil {
				return nil, err
			}
			if len(m.differing) > 0 {
				moves = append(moves, &m)
			}
			unlocated = append(unlocated, slices.DeleteFunc(accounts, func(id string) bool { return f.located[id] })...)
		}
		if len(unlocated) == 0 {
			return moves, nil
		}
		slices.Sort(unlocated)
		for _, id := range slices.Compact(unlocated) {
			if err := f.Organization.Locate(ctx, f.tree, id); err != nil {
				return nil, err
			}
			f.located[id] = true
		}
	}
}

// compare reads a set's accounts only if the rule's digest shows a difference.
func (f *following) compare(ctx context.Context, c claim) (m move, accounts []string, err error) {
	m.claim = c
	digest := assign.Digest(f.tree.Covered(c.Spec.Rule.Scope))
	for _, target := range c.Spec.Targets {
		if f.rules[target] == nil {
			if f.rules[target], err = f.Rules.ReadRules(ctx, target); err != nil {
				return m, nil, err
			}
		}
		rule := f.rules[target][c.ID]
		if rule != nil && rule.Stage == assign.Applying && !slices.Contains(f.applying, c.owner) {
			f.applying = append(f.applying, c.owner)
		}
		if rule == nil || rule.Stage != assign.Applied || rule.Covered == digest {
			continue
		}
		if f.sets[target] == nil {
			if f.sets[target], err = f.Rules.Read(ctx, target); err != nil {
				return m, nil, err
			}
		}
		came, went := f.sets[target].Moved(c.ID, f.tree, c.Spec.Rule.Scope)
		m.differing, accounts = append(m.differing, target), slices.Concat(accounts, came, went)
		if len(came) > 0 {
			m.gaining = append(m.gaining, target)
		}
	}
	return m, accounts, nil
}

// submit leaves alone what a pending rule covers: a deploy or another pass is yet to serve that rule,
// and to revoke first could delete the set's role. A later pass revokes. A grant that failed holds nothing up.
func (f *following) submit(ctx context.Context, op assign.Op, c claim, sets []attach.Target, pending []claim) (skipped bool, err error) {
	request := &assign.Request{
		Op: op, Claim: c.ID, Owner: c.owner, Spec: c.Spec, Tree: f.tree, Since: time.Now(), Operator: Operator,
		Only: func(set attach.Target, account string) bool {
			return f.located[account] && !slices.ContainsFunc(pending, func(p claim) bool {
				return slices.Contains(p.Spec.Targets, set) && f.tree.Covers(p.Spec.Rule.Scope, account)
			})
		},
	}
	request.Spec.Targets = sets
	report, err := f.assigner.Submit(ctx, request)
	if err == nil && report.Failure != "" {
		err = fmt.Errorf("%s: %s", c.owner, report.Failure)
	}
	return report.Skipped, err
}
