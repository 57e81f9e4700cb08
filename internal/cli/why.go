package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/plan"
	"github.com/policylatch/policylatch/internal/engine/drift"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// explanation is one use of a policy on a target. A policy can have two: as an
// attachment and as the boundary.
type explanation struct {
	policyStatus
	// Outlives says that it would stay once all its claims had gone.
	Outlives bool `json:"outlives"`
	// ToDetach says what would have to happen for it to go.
	ToDetach string `json:"toDetach"`
}

func (o *options) whyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "why TARGET POLICY",
		Short:   "Show who wants a policy on a target, and what would detach it",
		Long:    "Show who wants a policy on a target, since when, and what would detach it.\nPOLICY is an ARN, a name, or PATH/NAME.",
		Example: "  policylatch why role/ecsTaskRole AmazonSQSFullAccess",
		Args:    arguments(2, 2), ValidArgsFunction: completeTargets(1),
		RunE: o.online(why),
	}
}

func why(ctx context.Context, s *session, args []string) error {
	_, p, err := s.survey(ctx, args[0])
	if err != nil {
		return err
	}
	target, explanations := p.Ledger.Target, []explanation{}
	for _, status := range policiesOf(p) {
		if !spells(args[1], status.Policy) {
			continue
		}
		for i, claim := range status.Claims {
			if status.Claims[i].Standing, err = s.scanner.Standing(ctx, claim.Owner, claim.ID); err != nil {
				return err
			}
		}
		explanations = append(explanations, explain(p, status))
	}
	return s.show(map[string]any{"target": target, "policies": explanations}, func(p *page) {
		if len(explanations) == 0 {
			p.line("%s is not attached to %s, and nothing claims it.", props.Quote(args[1]), target)
		}
		for _, e := range explanations {
			e.write(p, target)
		}
	})
}

// spells reports whether a POLICY argument can mean the policy.
func spells(text string, policy attach.Policy) bool {
	given := attach.Policy(text)
	switch {
	case strings.HasPrefix(text, "arn:") && (!policy.IsReference() || strings.Contains(text, ":iam::aws:")):
		return policy.Is(given)
	case strings.HasPrefix(text, "arn:"):
		// A reference stands for the policy of that path and name in any account.
	case strings.Contains(text, "/"):
		given = attach.Policy("/" + strings.TrimPrefix(text, "/"))
	default:
		return strings.EqualFold(text, policy.Name())
	}
	return given.Path() == policy.Path() && strings.EqualFold(given.Name(), policy.Name())
}

func explain(p *plan.State, status policyStatus) explanation {
	e := explanation{policyStatus: status, Outlives: p.Outlives(status.Policy)}
	var original attach.Policy
	if status.Boundary {
		original = p.Ledger.Boundary.Original
		e.Outlives = len(status.Claims) == 0 || original.Is(status.Policy)
	}
	if len(status.Claims) == 0 {
		e.ToDetach = unclaimedAdvice(p, status)
		return e
	}
	var steps []string
	for _, claim := range status.Claims {
		step := fmt.Sprintf("remove it from %s", claim.Owner)
		if claim.Standing.Orphaned() {
			step = fmt.Sprintf("run \"policylatch release --detach %s\"", claim.ID)
		}
		if !slices.Contains(steps, step) {
			steps = append(steps, step)
		}
	}
	verb := "To detach it"
	if !status.Attached {
		verb = "To end the claims"
	}
	e.ToDetach = fmt.Sprintf("%s: %s.", verb, strings.Join(steps, ", and "))
	switch {
	case !status.Attached:
	case e.Outlives:
		e.ToDetach += " Even then it stays, since no claim put it there: take it off by hand afterwards."
	case original != "":
		e.ToDetach += fmt.Sprintf(" After the last claim, the boundary goes back to %s.", original)
	}
	return e
}

func unclaimedAdvice(p *plan.State, status policyStatus) string {
	for _, claim := range drift.Claims(p.Ledger) {
		removals, _ := p.Exclusions(claim.Terms)
		if !status.Boundary && !claim.Releasing && !p.IsRemade(claim) && status.Policy.In(removals) {
			return fmt.Sprintf("%s is exclusive, so its next update, or \"policylatch repair\", detaches it.", claim.Owner)
		}
	}
	return "Something other than policylatch put it there, or a claim left it behind. Take it off there, or by hand."
}

var standingWords = map[drift.Standing]string{
	drift.Deploying: "its stack is being deployed", drift.StackGone: "its stack is gone", drift.ResourceGone: "its resource is gone",
}

func (e explanation) write(p *page, target attach.Target) {
	state := "attached to"
	if e.Boundary {
		state = "the permissions boundary of"
	}
	if !e.Attached {
		state = "not " + state
	}
	if len(e.Claims) == 0 {
		p.line("%s is %s %s, and nothing claims it.", e.Policy, state, target)
	} else {
		p.line("%s is %s %s, and has %s:", e.Policy, state, target, terminal.Count(len(e.Claims), "claim"))
	}
	for _, claim := range e.Claims {
		note, tone := standingWords[claim.Standing], green
		if claim.Remade && !claim.Standing.Orphaned() {
			note = "made for an earlier " + target.Kind.Noun() + " of this name"
		}
		if note != "" {
			tone = yellow
		}
		p.row(tone, claim.String(), "since "+stamp(claim.Since), claim.ID, note)
	}
	p.line("%s", e.ToDetach)
}
