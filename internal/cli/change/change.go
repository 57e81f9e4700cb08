// Package change shows a plan, asks, and carries it out under each target's lock.
// A plan takes access away only if it was made with a complete view of the claims.
package change

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/policylatch/policylatch/internal/cli/session"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/plan"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/engine/coverage"
	"github.com/policylatch/policylatch/internal/engine/drift"
	"github.com/policylatch/policylatch/internal/engine/round"
)

// requestLifetime is how long a request of ours may wait for the lock and be worked on.
const requestLifetime = 15 * time.Minute

// Result is what has become of an action.
type Result string

// The results.
const (
	Planned Result = "planned"
	Skipped Result = "skipped"
	Done    Result = "done"
	Failed  Result = "failed"
)

// Action is one request to one target, and what a round would make of it.
type Action struct {
	Target attach.Target `json:"target,omitzero"`
	// Name is a permission set's.
	Name string `json:"name,omitempty"`
	// What is "repair", "rebuild", "provision" or "release".
	What    string           `json:"action"`
	Claim   string           `json:"claim,omitempty"`
	Owner   attach.Owner     `json:"owner,omitzero"`
	Changes []targets.Change `json:"changes,omitempty"`
	// Assignments are the changes of a rule's action, and Accounts all those that it visits.
	Assignments []Assignment `json:"assignments,omitempty"`
	Accounts    []string     `json:"accounts,omitempty"`
	// Refused gives the reason for each other change that the ledger calls for and that will not be made.
	Refused []string `json:"refused,omitempty"`
	// Policies are those of a claim that is rebuilt, which changes none of them.
	Policies []attach.Policy `json:"policies,omitempty"`
	Result   Result          `json:"result"`
	// Reason is why it is skipped, or why it failed.
	Reason string `json:"reason,omitempty"`
	// Notes are what a deploy would say of it, such as a policy that stays.
	Notes []string `json:"notes,omitempty"`

	// Request is what Plan.Rehearse tries, and then what is submitted.
	Request ledger.Request `json:"-"`
	// Run, if set, replaces the request. Work that is set from outside may change nothing but the table.
	Run func(context.Context) (failure string, err error) `json:"-"`
}

// Skip leaves the action undone, and says why.
func (a *Action) Skip(format string, args ...any) {
	a.Result, a.Reason, a.Changes, a.Assignments, a.Notes = Skipped, fmt.Sprintf(format, args...), nil, nil, nil
}

// Plan is all that one command does.
type Plan struct {
	Actions []*Action `json:"actions"`
	// Remaining is what a scan after the actions found, if one was needed.
	Remaining []drift.Finding `json:"remaining,omitempty"`
	Gaps      coverage.Gaps   `json:"-"`

	s    *session.Session
	view drift.View
	// states are copies of ledgers on which requests are tried in turn, so that
	// the plan on show is the one that rounds would make.
	states map[string]*plan.State
	// operator is the caller's ARN, for the history.
	operator string
}

// NewPlan starts a plan from what a scan saw, and what it did not.
func NewPlan(s *session.Session, view drift.View, gaps coverage.Gaps) *Plan {
	return &Plan{Actions: []*Action{}, Gaps: gaps, s: s, view: view, states: map[string]*plan.State{}}
}

// CarryOut shows the actions, asks, and does those that are planned. If none stops
// the command, it then calls verify, which may be nil.
func (p *Plan) CarryOut(ctx context.Context, consent terminal.Consent, verify func() error) (session.Result, error) {
	todo := slices.DeleteFunc(slices.Clone(p.Actions), func(a *Action) bool { return a.Result != Planned || consent.DryRun })
	if err := p.propose(ctx, len(todo) > 0 && !consent.Yes); err != nil {
		return session.Result{}, err
	}
	if len(todo) > 0 {
		caller, err := p.s.Caller(ctx)
		if err != nil {
			return session.Result{}, err
		}
		p.operator = aws.ToString(caller.Arn)
	}
	var stopped error
	for i := 0; i < len(todo) && stopped == nil; i++ {
		stopped = p.do(ctx, todo[i])
		p.s.Progress("Working", i+1, len(todo))
	}
	if stopped == nil && verify != nil {
		stopped = verify()
	}
	if n := p.count(Failed); stopped == nil && n > 0 {
		stopped = fmt.Errorf("%s failed", terminal.Count(n, "action"))
	}
	return session.Result{JSON: p, Text: p.writeResults, Gaps: p.Gaps, Findings: p.count(Done) < len(p.Actions) || len(p.Remaining) > 0}, stopped
}

func (p *Plan) count(result Result) (n int) {
	for _, a := range p.Actions {
		if a.Result == result {
			n++
		}
	}
	return n
}

// propose shows the actions, and with asks, wants a yes.
func (p *Plan) propose(ctx context.Context, asks bool) (err error) {
	var all []attach.Target
	for _, a := range p.Actions {
		all = append(all, a.Target)
	}
	p.Gaps = append(p.Gaps, p.s.LearnNames(ctx, all...)...).Sorted()
	for _, a := range p.Actions {
		a.Name = p.s.Names.Of(a.Target)
	}
	if !p.s.JSON {
		err = p.s.Write(p.s.Out, p.writeActions)
	} else if asks {
		err = p.s.Write(p.s.Notes, p.writeActions)
	}
	if err != nil || !asks {
		return err
	}
	return cmp.Or(p.s.Write(p.s.Notes, func(page *terminal.Page) { page.NotChecked(p.Gaps) }), p.s.Confirm(ctx))
}

// do carries out one action. An error stops the command.
func (p *Plan) do(ctx context.Context, a *Action) error {
	if a.What == "repair" || a.What == "provision" {
		// A responder may have put a hold on the target while the question waited.
		if held, err := p.s.Provider.Agenda.Held(ctx, a.Target); held || err != nil {
			a.Result, a.Reason = Failed, "The target has been put on hold, or its hold could not be read, so it was left alone."
			return err
		}
	}
	if a.Run == nil {
		a.Run = func(ctx context.Context) (string, error) { return p.change(ctx, a) }
	}
	failure, err := a.Run(ctx)
	switch {
	case err != nil:
		a.Result, a.Reason = Failed, "It was not finished. If its request reached the table, the target's next round may yet serve it."
	case failure != "":
		a.Result, a.Reason = Failed, failure
	default:
		a.Result = Done
	}
	return err
}

// change runs the action's round, unless it would now change more than was shown.
func (p *Plan) change(ctx context.Context, a *Action) (failure string, err error) {
	now, err := NewPlan(p.s, p.view, nil).try(ctx, a.Target, a.Request)
	if err != nil {
		return "", err
	}
	if now.Failure == heldBack || slices.ContainsFunc(now.Changes, func(change targets.Change) bool { return !slices.Contains(a.Changes, change) }) {
		return "The target has changed since the plan was made, so it was left alone. Run the command again.", nil
	}
	failure, err = p.submit(ctx, a.Target, a.Request, now.Calls)
	if a.Request.Evict != "" && err == nil {
		// The claim that took the policy off has served its purpose.
		_, err = p.submit(ctx, a.Target, ledger.Request{Op: ledger.OpRelease, Claim: a.Request.Claim, Owner: a.Owner}, nil)
	}
	return failure, err
}

// Record submits a request whose round is approved for no change in AWS.
func (p *Plan) Record(ctx context.Context, target attach.Target, request ledger.Request) (failure string, err error) {
	return p.submit(ctx, target, request, nil)
}

func (p *Plan) submit(ctx context.Context, target attach.Target, request ledger.Request, calls []targets.Change) (failure string, err error) {
	request.ID, request.Received, request.Operator = NewID(), time.Now(), p.operator
	request.Deadline = request.Received.Add(requestLifetime)
	ctx = session.InRound(ctx)
	// The extra minute lets the round undo a request that missed its deadline.
	ctx, cancel := context.WithDeadline(ctx, request.Deadline.Add(time.Minute))
	defer cancel()
	rounds := p.rounds()
	rounds.Approved = func(change targets.Change) bool { return slices.ContainsFunc(calls, change.Is) }
	outcome, err := rounds.Submit(ctx, target, request)
	return outcome.Failure, err
}

func (p *Plan) rounds() round.Engine {
	host, _ := os.Hostname() // Only a label.
	return p.s.Provider.Rounds(strings.TrimSpace("an operator on "+host), slog.New(slog.DiscardHandler))
}
