package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/targets"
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
	Target attach.Target `json:"target"`
	// What is "repair", "provision" or "release".
	What    string           `json:"action"`
	Claim   string           `json:"claim,omitempty"`
	Owner   attach.Owner     `json:"owner,omitzero"`
	Changes []targets.Change `json:"changes,omitempty"`
	// Refused is why changes that the ledger asks for besides will not be made.
	Refused []string `json:"refused,omitempty"`
	Result  result   `json:"result"`
	// Reason is why it is skipped, or why it failed.
	Reason string `json:"reason,omitempty"`

	request ledger.Request
}

func (a *action) skip(format string, args ...any) {
	a.Result, a.Reason, a.Changes = skipped, fmt.Sprintf(format, args...), nil
}

// consent is how a command that changes things gets leave to.
type consent struct{ yes, dryRun bool }

// carryOut shows the actions, asks, and does those that are planned.
func (s *session) carryOut(ctx context.Context, actions []*action, c consent) error {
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
		err = s.confirm(ctx)
	}
	if err != nil {
		return err
	}
	var stopped error
	for i := 0; acts && i < len(todo) && stopped == nil; i++ {
		stopped = s.do(ctx, todo[i])
		s.progress(i+1, len(todo))
	}
	tally := map[result]int{}
	for _, a := range actions {
		tally[a.Result]++
	}
	err = s.show(map[string]any{"actions": actions}, func(p *page) { writeResults(p, todo, tally) })
	switch {
	case stopped != nil:
		return stopped
	case err == nil && tally[failed] > 0:
		return fmt.Errorf("%s failed", terminal.Count(tally[failed], "action"))
	case err == nil && tally[done] < len(actions):
		return errDrift
	}
	return err
}

func (s *session) confirm(ctx context.Context) error {
	answer, err := s.ask(ctx, "Go ahead? [y/N] ")
	if err == nil && !strings.EqualFold(answer, "y") && !strings.EqualFold(answer, "yes") {
		return errors.New("nothing was changed; answer y, or give --yes")
	}
	return err
}

// do runs the action's round, unless it would now change more than was shown.
func (s *session) do(ctx context.Context, a *action) error {
	now, err := s.rehearsals().try(ctx, a.Target, a.request)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(now.Changes, func(change targets.Change) bool { return !slices.Contains(a.Changes, change) }) {
		a.Result, a.Reason = failed, "The target has changed since the plan was made, so it was left alone. Run the command again."
		return nil
	}
	failure, err := s.submit(ctx, a.Target, a.request, now.Calls)
	if a.request.Evict != "" && err == nil {
		// The claim that took the policy off has served its purpose.
		_, err = s.submit(ctx, a.Target, ledger.Request{Op: ledger.OpRelease, Claim: a.request.Claim, Owner: a.Owner}, nil)
	}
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

func (s *session) submit(ctx context.Context, target attach.Target, request ledger.Request, calls []targets.Change) (failure string, err error) {
	request.ID, request.Received = newID(), time.Now()
	request.Deadline = request.Received.Add(requestLifetime)
	ctx = inRound(ctx)
	// The extra minute lets the round take back what has lapsed.
	ctx, cancel := context.WithDeadline(ctx, request.Deadline.Add(time.Minute))
	defer cancel()
	host, _ := os.Hostname() // Only a label.
	rounds := s.provider.Rounds(strings.TrimSpace("an operator on "+host), slog.New(slog.DiscardHandler))
	rounds.Approved = func(change targets.Change) bool { return slices.ContainsFunc(calls, change.Is) }
	outcome, err := rounds.Submit(ctx, target, request)
	return outcome.Failure, err
}

func writeActions(p *page, actions []*action) {
	var last attach.Target
	for _, a := range actions {
		if a.Target != last {
			p.line("%s", a.Target)
			last = a.Target
		}
		switch {
		case a.Result == skipped:
			p.row(yellow, "skip", ownerName(a.Owner), a.Reason)
		case a.What == "provision":
			p.row(green, a.What, "-", "to every account that has it")
		case a.What == "release":
			p.row(yellow, a.What, ownerName(a.Owner), a.Claim)
		}
		for _, reason := range a.Refused {
			p.row(yellow, "refuse", "-", reason)
		}
		for _, change := range a.Changes {
			switch {
			case change.Policy == "":
				p.row(red, "remove-boundary", ownerName(a.Owner))
			case change.Removes():
				p.row(red, string(change.Action), ownerName(a.Owner), string(change.Policy))
			default:
				p.row(green, string(change.Action), ownerName(a.Owner), string(change.Policy))
			}
		}
	}
}

func writeResults(p *page, todo []*action, tally map[result]int) {
	for _, a := range todo {
		if a.Result == failed {
			p.line("Failed on %s: %s", a.Target, a.Reason)
		}
	}
	var parts []string
	for _, r := range []result{done, failed, planned, skipped} {
		if tally[r] > 0 {
			parts = append(parts, fmt.Sprint(tally[r], " ", r))
		}
	}
	if len(parts) == 0 {
		parts = []string{"Nothing to do"}
	}
	p.line("%s.", strings.Join(parts, ", "))
}
