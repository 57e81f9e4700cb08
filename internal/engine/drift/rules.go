package drift

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/aws/refusal"
	"github.com/policylatch/policylatch/internal/aws/ssotarget"
	"github.com/policylatch/policylatch/internal/core/assign"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/org"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/engine/assigner"
	"github.com/policylatch/policylatch/internal/engine/round"
)

// Mending is one request that would put a rule right on one set, with the changes that it would make.
type Mending struct {
	// Stage orders a set's mendings. Every rule's grants come before any revocation or removal, so
	// that an account which moves between two rules keeps what both give it, and its role.
	Stage   int
	Request *assign.Request
	Changes []assigner.Change
}

// The stages of a Mending.
const (
	Granting = iota
	Revoking
	Excluding
)

// Rules is the set's rules that have not been released, in the order of their resources.
func Rules(set *assign.Set) []*assign.Rule {
	live := slices.DeleteFunc(slices.Collect(maps.Values(set.Rules)), func(rule *assign.Rule) bool { return rule.Stage == assign.Released })
	slices.SortFunc(live, func(a, b *assign.Rule) int {
		return cmp.Or(cmp.Compare(a.Owner.String(), b.Owner.String()), cmp.Compare(a.Claim, b.Claim))
	})
	return live
}

// Tree is the organisation, as this scanner first read it.
func (s *Scanner) Tree(ctx context.Context) (*org.Tree, error) {
	return s.tree.Do(func() (*org.Tree, error) { return s.provider.Organization.Tree(ctx) })
}

// ruleScan is one scan's comparison of the rules with Identity Center.
type ruleScan struct {
	*Scanner
	contents Contents
	// located are the accounts that were asked about one by one, and exists the groups and users, by their keys.
	located, exists map[string]bool
}

// checkRules takes one set at a time: the rate limit on Identity Center, and not the waiting, sets the pace.
func (s *Scanner) checkRules(ctx context.Context, contents Contents, wanted selection, total *tally) error {
	scan := ruleScan{s, contents, map[string]bool{}, map[string]bool{}}
	for i, key := range slices.Sorted(maps.Keys(contents.Sets)) {
		set := contents.Sets[key]
		if !wanted.has(set.Target) {
			continue
		}
		var part Report
		if _, hasLedger := contents.find(set.Target); !hasLedger {
			part.Targets = 1
		}
		err := part.unlessDenied(scan.set(s.Paced(ctx), set, &part), "the assignments of permission set %q", Rules(set)[0].SetName)
		if total.add(part); err != nil {
			return err
		}
		if s.Progress != nil {
			s.Progress("Reading assignments", i+1, len(contents.Sets))
		}
	}
	return nil
}

func findingOf(rule *assign.Rule, kind Kind, format string, args ...any) Finding {
	return Finding{Kind: kind, Target: rule.Set, Claim: rule.Claim, Owner: rule.Owner, OfRule: true, Detail: fmt.Sprintf(format, args...)}
}

func (s ruleScan) set(ctx context.Context, set *assign.Set, report *Report) error {
	live, err := s.liveRules(ctx, set, report)
	if err != nil || len(live) == 0 {
		return err
	}
	if s.provider.IdentityCenterOff {
		report.Findings = append(report.Findings, Finding{Kind: Unreadable, Target: set.Target, Detail: "permission sets are switched off; set the provider's IdentityCenterRegion"})
		return nil
	}
	tree, err := s.locatedTree(ctx, set, live)
	if err != nil {
		return err
	}
	for _, rule := range live {
		if err := s.checkNames(ctx, rule, tree, report); err != nil {
			return err
		}
	}
	var mendings []*Mending
	for stage := Granting; stage <= Excluding; stage++ {
		for _, rule := range live {
			if request := s.request(rule, tree, stage); request != nil {
				mendings = append(mendings, &Mending{Stage: stage, Request: request})
			}
		}
	}
	requests := make([]*assign.Request, len(mendings))
	for i, m := range mendings {
		requests[i] = m.Request
	}
	rehearsals, err := assigner.New(s.provider, round.Engine{}).RehearseInTurn(ctx, set.Target, requests)
	if err != nil {
		return s.explainSet(ctx, live, report, err)
	}
	for i, m := range mendings {
		rule := set.Rules[m.Request.Claim]
		if rehearsals[i].Report.Skipped && len(rehearsals[i].Changes) == 0 {
			s.passOver(report, rule.Owner)
			continue
		}
		report.Findings = append(report.Findings, m.findings(rule, rehearsals[i])...)
		if m.Stage == Granting {
			report.Claims++
		}
	}
	return nil
}

// liveRules asks each rule's stack about it, and returns those that are worth comparing.
func (s ruleScan) liveRules(ctx context.Context, set *assign.Set, report *Report) (live []*assign.Rule, _ error) {
	for _, rule := range Rules(set) {
		switch standing, err := s.Standing(ctx, rule.Owner, rule.Claim); {
		case err != nil:
			if err := report.unlessDenied(err, "the claims of stack %s", s.stackName(rule.Owner.StackID)); err != nil {
				return nil, err
			}
		case standing == Deploying:
			s.passOver(report, rule.Owner)
		case standing.Orphaned():
			report.Findings = append(report.Findings, orphaned(standing, rule.Claim).of(rule))
			report.Claims++
		case rule.Stage != assign.Applied:
			report.Findings = append(report.Findings, findingOf(rule, Refused, "Its rule is still %s; the stack's events have the reason.", rule.Stage))
			report.Claims++
		case s.contents.Spec(rule) != nil: // The search for lost claims reports one that has no record.
			live = append(live, rule)
		}
	}
	return live, nil
}

func (f Finding) of(rule *assign.Rule) Finding { return findingOf(rule, f.Kind, "%s", f.Detail) }

// locatedTree asks where each account that seems to have come or gone is now. A
// tree takes a while to read, and an account that moves meanwhile can be listed wrongly.
func (s ruleScan) locatedTree(ctx context.Context, set *assign.Set, live []*assign.Rule) (*org.Tree, error) {
	tree, err := s.Tree(ctx)
	for i := 0; err == nil && i < len(live); i++ {
		came, went := set.Moved(live[i].Claim, tree, s.contents.Spec(live[i]).Rule.Scope)
		for _, id := range append(came, went...) {
			if err == nil && !s.located[id] {
				err, s.located[id] = s.provider.Organization.Locate(ctx, tree, id), true
			}
		}
	}
	return tree, err
}

// request is a rule's request for one stage, or nil if it needs none.
func (s ruleScan) request(rule *assign.Rule, tree *org.Tree, stage int) *assign.Request {
	r := &assign.Request{Op: assign.Repair, Claim: rule.Claim, Owner: rule.Owner, Spec: *s.contents.Spec(rule), Tree: tree, Since: time.Now(), NoRemovals: stage != Excluding}
	r.Spec.Targets = []attach.Target{rule.Set}
	// AWS would refuse to assign a group or user that has been deleted.
	if deleted := func(a attach.Assignee) bool { return !s.exists[a.Key()] }; stage != Revoking && slices.ContainsFunc(rule.Assignees, deleted) {
		r.Spares = func(_ string, assignee attach.Assignee) bool { return deleted(assignee) }
	}
	switch {
	case stage == Revoking:
		r.Op = assign.Revoke
	case stage == Excluding && r.Spec.Exclusive == attach.Shared:
		return nil
	default:
		r.Only = func(_ attach.Target, account string) bool { return tree.Covers(r.Spec.Rule.Scope, account) }
	}
	return r
}

// findings takes what the mending's rehearsal showed.
func (m *Mending) findings(rule *assign.Rule, rehearsal assigner.Rehearsal) (findings []Finding) {
	add := func(kind Kind, assignee attach.Assignee, account, detail string) {
		f := findingOf(rule, kind, "%s", detail)
		f.Assignee, f.Account, f.AccountName, f.Mending = assignee, account, m.Request.Tree.Accounts[account].Name, m
		findings = append(findings, f)
	}
	// The grants come first, so a later stage's creates would only repeat them.
	m.Changes = slices.DeleteFunc(rehearsal.Changes, func(c assigner.Change) bool { return m.Stage != Granting && c.Action == assign.Create })
	switch m.Stage {
	case Granting:
		for _, account := range rehearsal.Came {
			add(Unfollowed, attach.Assignee{}, account, "has come under the rule")
		}
		for _, c := range m.Changes {
			if _, came := slices.BinarySearch(rehearsal.Came, c.Account); !came {
				add(Missing, c.Assignee, c.Account, "claimed, and not assigned")
			}
		}
	case Revoking:
		for _, account := range rehearsal.Went {
			add(Unfollowed, attach.Assignee{}, account, "has left the rule")
		}
	case Excluding:
		for _, c := range m.Changes {
			add(Extra, c.Assignee, c.Account, "unclaimed, under an exclusive rule")
		}
		if left := rehearsal.Report.Left; left.Len() > 0 {
			findings = append(findings, findingOf(rule, Extra, "unclaimed, under an exclusive rule, and outside AllowedAssignments: %s", left))
		}
	}
	return findings
}

// explainSet makes findings of an error that says the set is gone, or that nobody could read it.
func (s ruleScan) explainSet(ctx context.Context, live []*assign.Rule, report *Report, err error) error {
	if !ssotarget.NotFound(err) && !refusal.Denied(err) && ssotarget.KeyAdvice("", err) == "" {
		return err
	}
	switch state, lookErr := s.Look(ctx, &ledger.Ledger{Target: live[0].Set}); {
	case targets.AsRefusal(lookErr) != nil:
		report.Findings = append(report.Findings, Finding{Kind: Unreadable, Target: live[0].Set, Detail: targets.AsRefusal(lookErr).Reason})
	case lookErr == nil && state.View.Missing:
		for _, rule := range live {
			report.Findings = append(report.Findings, findingOf(rule, Gone, "the permission set %q does not exist", rule.SetName))
		}
	default:
		return err
	}
	return nil
}

// checkNames reports the units, groups and users of a rule that have been deleted, and what the allow-lists lack.
func (s ruleScan) checkNames(ctx context.Context, rule *assign.Rule, tree *org.Tree, report *Report) error {
	declared := s.contents.Spec(rule).Rule
	for _, unit := range slices.Concat(declared.Units, declared.ExceptUnits) {
		if _, exists := tree.Units[unit]; !exists {
			report.Findings = append(report.Findings, findingOf(rule, Gone, "the unit %s does not exist", unit))
		}
	}
	for _, assignee := range declared.Assignees {
		exists, known := s.exists[assignee.Key()]
		if !known {
			var err error
			if _, exists, err = s.provider.Directory.Name(ctx, declared.Store, assignee); err != nil {
				return err
			}
			s.exists[assignee.Key()] = exists
		}
		if !exists {
			f := findingOf(rule, Gone, "the %s %q does not exist, and a namesake gets nothing until the resource's next update", assignee.Kind, assignee.Label())
			f.Assignee = assignee
			report.Findings = append(report.Findings, f)
		}
	}
	if gaps := UncoveredRule(s.provider.Limits, tree, rule, declared.Scope); len(gaps) > 0 {
		report.Findings = append(report.Findings, findingOf(rule, NotAllowed, "%s", strings.Join(gaps, "; ")))
	}
	return nil
}

// UncoveredRule says what the allow-lists lack for a rule on one set, with one account for each group or user.
func UncoveredRule(limits attach.Limits, tree *org.Tree, rule *assign.Rule, scope attach.Scope) []string {
	gaps, accounts := Uncovered(limits, rule.Set.Name, attach.Assignments, nil), tree.Covered(scope)
	for _, assignee := range rule.Assignees {
		if i := slices.IndexFunc(accounts, func(id string) bool { return !limits.Assignments.Allows(rule.SetName, assignee, tree.Places(id)) }); i >= 0 {
			gaps = append(gaps, "AllowedAssignments does not cover "+assign.Spell(rule.SetName, assignee, accounts[i]))
		}
	}
	return gaps
}
