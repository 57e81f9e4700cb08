// Package why explains one policy on one target, or one account assignment.
package why

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/cli/command"
	"github.com/policylatch/policylatch/internal/cli/holdings"
	"github.com/policylatch/policylatch/internal/cli/inventory"
	"github.com/policylatch/policylatch/internal/cli/session"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/plan"
	"github.com/policylatch/policylatch/internal/engine/coverage"
	"github.com/policylatch/policylatch/internal/engine/drift"
	"github.com/policylatch/policylatch/internal/spec/props"
)

type explanations struct {
	Target   attach.Target `json:"target"`
	Name     string        `json:"name,omitempty"`
	Policies []explanation `json:"policies"`
}

type explanation struct {
	holdings.Policy
	// ToAttach says how to get back a policy that is claimed and missing.
	ToAttach string `json:"toAttach,omitempty"`
	// ToDetach says what would have to happen for it to go.
	ToDetach string `json:"toDetach"`
}

// Command is "policylatch why".
func Command() *cobra.Command {
	return &cobra.Command{
		Use:   "why TARGET (POLICY | PRINCIPAL ACCOUNT)",
		Short: "Show who wants a policy on a target, and what would detach it",
		Long: "Show who wants a policy on a target, since when, and what would detach it.\nPOLICY is an ARN, a name, or PATH/NAME.\n" +
			"For a permission set, group/NAME or user/NAME with an account's name or id asks which rules keep that assignment.",
		Example: "  policylatch why role/ecsTaskRole AmazonSQSFullAccess\n  policylatch why permission-set/Developers group/okta-sre payments",
		Args:    command.Arguments(2, 3), ValidArgsFunction: session.CompleteTargets(1),
		RunE: session.Online(why),
	}
}

func why(ctx context.Context, s *session.Session, args []string) (session.Result, error) {
	if len(args) == 3 {
		return whyAssigned(ctx, s, args[0], args[1], args[2])
	}
	_, state, err := s.SurveyArgument(ctx, args[0])
	if err != nil {
		return session.Result{}, err
	}
	target := state.Ledger.Target
	gaps := s.LearnNames(ctx, target)
	result := explanations{target, s.Names.Of(target), []explanation{}}
	for _, status := range holdings.Of(state) {
		if !inventory.Spells(args[1], status.Policy) {
			continue
		}
		for _, claims := range [][]holdings.Claim{status.Claims, status.Refused} {
			for i, claim := range claims {
				if claims[i].Standing, err = s.Scanner.Standing(ctx, claim.Owner, claim.ID); err != nil {
					return session.Result{}, err
				}
			}
		}
		e := explanation{Policy: status, ToDetach: toDetach(s, state, status)}
		if !status.Attached {
			e.ToAttach = toAttach(s, state, status)
		}
		result.Policies = append(result.Policies, e)
	}
	if len(result.Policies) == 0 {
		known, err := inventory.Reader{IAM: s.Provider.IAM}.Policies(s.Scanner.Paced(ctx))
		if err == nil && !slices.ContainsFunc(known, func(policy attach.Policy) bool { return inventory.Spells(args[1], policy) }) {
			return session.Result{}, inventory.NoSuchPolicy(args[1], known)
		}
		gaps = append(gaps, coverage.Unread(err, "whether the policy exists")...)
	}
	return session.Result{JSON: result, Gaps: gaps, Text: func(p *terminal.Page) {
		if len(result.Policies) == 0 {
			p.Line("%s is not attached to %s, and nothing claims it.", props.Quote(args[1]), target)
		}
		for _, e := range result.Policies {
			e.write(p, target)
		}
	}}, nil
}

// toAttach is "" if no resource wants the policy any more.
func toAttach(s *session.Session, state *plan.State, status holdings.Policy) string {
	live := slices.DeleteFunc(slices.Clone(status.Claims), func(c holdings.Claim) bool { return c.Standing.Orphaned() })
	switch {
	case len(live) == 0:
		return ""
	case state.View.Missing:
		return fmt.Sprintf("The %s does not exist. Create it, then change the Trigger of %s and deploy.", state.Ledger.Target.Kind.Noun(), s.Scanner.Name(live[0].Owner))
	case !slices.ContainsFunc(live, func(c holdings.Claim) bool { return !c.Remade }):
		return fmt.Sprintf("To put it on the new %s: change the Trigger of %s, and deploy.", state.Ledger.Target.Kind.Noun(), s.Scanner.Name(live[0].Owner))
	}
	return fmt.Sprintf("To put it back: run \"policylatch repair %s\".", s.Names.In(state.Ledger.Target.String()))
}

func toDetach(s *session.Session, state *plan.State, status holdings.Policy) string {
	claims := slices.Concat(status.Claims, status.Refused)
	if len(claims) == 0 {
		return unclaimedAdvice(s, state, status)
	}
	var steps []string
	for _, claim := range claims {
		step := fmt.Sprintf("remove it from %s", s.Scanner.Name(claim.Owner))
		if claim.Standing.Orphaned() {
			step = fmt.Sprintf("run \"policylatch release --detach %s\"", claim.ID)
		} else if claim.Refusal != "" {
			step = fmt.Sprintf("mend what the refusal names, then retry the delete or rollback of stack %s", claim.StackName())
		}
		if !slices.Contains(steps, step) {
			steps = append(steps, step)
		}
	}
	if !status.Attached {
		return fmt.Sprintf("If it should stay off: %s.", strings.Join(steps, ", and "))
	}
	advice := fmt.Sprintf("To detach it: %s.", strings.Join(steps, ", and "))
	switch original := state.Ledger.Boundary.Original; {
	case status.Outlives:
		advice += " Even then it stays, since no claim is known to have put it there: take it off by hand afterwards."
	case status.Boundary && original != "":
		advice += fmt.Sprintf(" After the last claim, the boundary goes back to %s.", original)
	}
	return advice
}

func unclaimedAdvice(s *session.Session, state *plan.State, status holdings.Policy) string {
	for _, claim := range drift.Claims(state.Ledger) {
		removals, _ := state.Exclusions(claim.Terms)
		if !status.Boundary && !claim.Releasing && !state.IsRemade(claim) && status.Policy.In(removals) {
			return fmt.Sprintf("%s is exclusive, so its next update, or \"policylatch repair\", detaches it.", s.Scanner.Name(claim.Owner))
		}
	}
	return `"policylatch history" says whether a claim left it behind, and "policylatch drift" whether the table has lost its claim. ` +
		"Otherwise something else put it there: take it off there, or by hand."
}

var standingWords = map[drift.Standing]string{
	drift.Deploying: "a deploy is changing it", drift.StackGone: "its stack is gone", drift.ResourceGone: "its resource is gone",
}

func (e explanation) write(p *terminal.Page, target attach.Target) {
	state := "attached to"
	if e.Boundary {
		state = "the permissions boundary of"
	}
	if !e.Attached {
		state = "not " + state
	}
	switch {
	case len(e.Claims) > 0:
		p.Line("%s is %s %s, and has %s:", e.Policy.Policy, state, target, terminal.Count(len(e.Claims), "claim"))
	case len(e.Refused) > 0:
		p.Line("%s is still %s %s, because its removal was refused:", e.Policy.Policy, state, target)
	default:
		p.Line("%s is %s %s, and nothing claims it.", e.Policy.Policy, state, target)
	}
	for _, claim := range e.Claims {
		note, tone := standingWords[claim.Standing], terminal.Green
		if claim.Remade && !claim.Standing.Orphaned() {
			note = "made for an earlier " + target.Kind.Noun() + " of this name"
		}
		if note != "" {
			tone = terminal.Yellow
		}
		p.Row(tone, p.Owner(claim.Owner), "since "+terminal.Stamp(claim.Since), claim.ID, note)
	}
	for _, claim := range e.Refused {
		p.Row(terminal.Red, p.Owner(claim.Owner), claim.ID, claim.Refusal)
	}
	if e.ToAttach != "" {
		p.Line("%s", e.ToAttach)
	}
	p.Line("%s", e.ToDetach)
}
