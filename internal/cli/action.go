package cli

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/policylatch/policylatch/internal/cli/command"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/engine/drift"
)

// requestLifetime is how long a request of ours may wait for the lock and be worked on.
const requestLifetime = 15 * time.Minute

// result is what has become of an action.
type result string

const (
	planned result = "planned"
	skipped result = "skipped"
	done    result = "done"
	failed  result = "failed"
)

// action is one request to one target, and what a round would make of it.
type action struct {
	Target attach.Target `json:"target,omitzero"`
	// Name is a permission set's.
	Name string `json:"name,omitempty"`
	// What is "repair", "rebuild", "provision" or "release".
	What    string           `json:"action"`
	Claim   string           `json:"claim,omitempty"`
	Owner   attach.Owner     `json:"owner,omitzero"`
	Changes []targets.Change `json:"changes,omitempty"`
	// Refused gives the reason for each other change that the ledger calls for and that will not be made.
	Refused []string `json:"refused,omitempty"`
	// Policies are those of a claim that is rebuilt, which changes none of them.
	Policies []attach.Policy `json:"policies,omitempty"`
	Result   result          `json:"result"`
	// Reason is why it is skipped, or why it failed.
	Reason string `json:"reason,omitempty"`
	// Notes are what a deploy would say of it, such as a policy that stays.
	Notes []string `json:"notes,omitempty"`

	request    ledger.Request
	rebuilding *rebuilding
}

// work is all that one command does.
type work struct {
	Actions []*action `json:"actions"`
	// Remaining is what a scan after the actions found, if one was needed.
	Remaining  []drift.Finding `json:"remaining,omitempty"`
	NotChecked []string        `json:"notChecked,omitempty"`
}

func (a *action) skip(format string, args ...any) {
	a.Result, a.Reason, a.Changes, a.Notes = skipped, fmt.Sprintf(format, args...), nil, nil
}

// carryOut shows the actions, asks, and does those that are planned. If none stops
// the command, it then calls verify, which may be nil, before it shows the results.
func (s *session) carryOut(ctx context.Context, w *work, c consent, verify func() error) error {
	actions := w.Actions
	s.nameTargets(ctx, actions)
	todo := slices.DeleteFunc(slices.Clone(actions), func(a *action) bool { return a.Result != planned })
	acts, asks := len(todo) > 0 && !c.dryRun, !c.yes
	var err error
	switch {
	case !s.json:
		err = s.write(s.out, func(p *page) { writeActions(p, actions) })
	case acts && asks:
		err = s.write(s.notes, func(p *page) { writeActions(p, actions) })
	}
	if err == nil && acts && asks {
		err = s.write(s.notes, func(p *page) { writeNotChecked(p, w.NotChecked) })
	}
	if err == nil && acts && asks {
		err = s.confirm(ctx)
	}
	if err == nil && acts {
		err = s.identify(ctx)
	}
	if err != nil {
		return err
	}
	var stopped error
	for i := 0; acts && i < len(todo) && stopped == nil; i++ {
		stopped = s.do(ctx, todo[i])
		s.progress(i+1, len(todo))
	}
	if stopped == nil && verify != nil {
		stopped = verify()
	}
	tally := map[result]int{}
	for _, a := range actions {
		tally[a.Result]++
	}
	err = s.show(w, func(p *page) { w.writeResults(p, tally) })
	switch {
	case stopped != nil:
		return stopped
	case err == nil && tally[failed] > 0:
		return fmt.Errorf("%s failed", terminal.Count(tally[failed], "action"))
	case err == nil && (tally[done] < len(actions) || len(w.Remaining) > 0):
		return command.Findings
	}
	return err
}

func (s *session) nameTargets(ctx context.Context, actions []*action) {
	var all []attach.Target
	for _, a := range actions {
		all = append(all, a.Target)
	}
	s.learnNames(ctx, all...)
	for _, a := range actions {
		a.Name = s.names.of(a.Target)
	}
}

// identify finds out who is acting, for the history.
func (s *session) identify(ctx context.Context) error {
	caller, err := s.caller(ctx)
	if err == nil {
		s.operator = aws.ToString(caller.Arn)
	}
	return err
}

// do carries out one action. An error stops the command.
func (s *session) do(ctx context.Context, a *action) error {
	run := s.change
	if a.rebuilding != nil {
		run = s.rebuild
	}
	failure, err := run(ctx, a)
	switch {
	case err != nil:
		a.Result, a.Reason = failed, "It was not finished. If its request reached the table, the target's next round may yet serve it."
	case failure != "":
		a.Result, a.Reason = failed, failure
	default:
		a.Result = done
	}
	return err
}

// change runs the action's round, unless it would now change more than was shown.
func (s *session) change(ctx context.Context, a *action) (failure string, err error) {
	now, err := s.rehearsals().try(ctx, a.Target, a.request)
	if err != nil {
		return "", err
	}
	if slices.ContainsFunc(now.Changes, func(change targets.Change) bool { return !slices.Contains(a.Changes, change) }) {
		return "The target has changed since the plan was made, so it was left alone. Run the command again.", nil
	}
	failure, err = s.submit(ctx, a.Target, a.request, now.Calls)
	if a.request.Evict != "" && err == nil {
		// The claim that took the policy off has served its purpose.
		_, err = s.submit(ctx, a.Target, ledger.Request{Op: ledger.OpRelease, Claim: a.request.Claim, Owner: a.Owner}, nil)
	}
	return failure, err
}

func (s *session) submit(ctx context.Context, target attach.Target, request ledger.Request, calls []targets.Change) (failure string, err error) {
	request.ID, request.Received, request.Operator = newID(), time.Now(), s.operator
	request.Deadline = request.Received.Add(requestLifetime)
	ctx = inRound(ctx)
	// The extra minute lets the round undo a request that missed its deadline.
	ctx, cancel := context.WithDeadline(ctx, request.Deadline.Add(time.Minute))
	defer cancel()
	host, _ := os.Hostname() // Only a label.
	rounds := s.provider.Rounds(strings.TrimSpace("an operator on "+host), slog.New(slog.DiscardHandler))
	rounds.Approved = func(change targets.Change) bool { return slices.ContainsFunc(calls, change.Is) }
	outcome, err := rounds.Submit(ctx, target, request)
	return outcome.Failure, err
}
