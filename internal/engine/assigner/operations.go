package assigner

import (
	"context"
	"errors"
	"time"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/assign"
	"github.com/policylatch/policylatch/internal/core/timing"
	"github.com/policylatch/policylatch/internal/parallel"
)

// perform makes an account's operations side by side, and tells the visit of each.
func (t *turn) perform(ctx context.Context, v *assign.Visit, ops []*assign.Operation) error {
	_, err := parallel.Each(len(ops), assign.Outstanding, func(i int) error {
		op := ops[i]
		if t.Approved != nil && !t.Approved(changeOf(v, op)) {
			op.Status = assign.Status{State: assign.Refused, Advice: "That was not among the changes that were shown. Run the command again."}
			return nil
		}
		err := t.operate(retry.WithSeed(ctx, v.Account.ID+op.Assignee.ID), v.Account, op)
		// A try that got no answer may still be running, even if a later one has succeeded.
		if op.InDoubt() || op.Uncertain {
			t.extend(&t.assigningUntil, time.Now().Add(timing.Staleness+timing.LongestPause))
		}
		return err
	})
	for _, op := range ops {
		v.Ended(time.Now(), op)
	}
	return err
}

func changeOf(v *assign.Visit, op *assign.Operation) Change {
	return Change{Set: v.Account.Set, Account: v.Account.ID, Assignee: op.Assignee, Action: op.Action, Reason: op.Reason}
}

// operate tries an operation until it has ended, or is to be left for a later visit.
func (t *turn) operate(ctx context.Context, account *assign.Account, op *assign.Operation) error {
	for again := !op.Failed(); again; {
		var (
			wait time.Duration
			err  error
		)
		if op.ID != "" {
			wait, again, err = t.await(ctx, account, op)
		} else if err = t.gate.ask(t.starting); err == nil {
			wait, again, err = t.start(ctx, account, op)
		} else {
			t.stop(err)
			return context.Cause(ctx)
		}
		if err == nil && op.NeedsExcuse() {
			if op.Excuse, err = t.excuse(ctx, account.ID, op); err != nil {
				// Without it we cannot tell what AWS's no means.
				op.Status = assign.Status{}
			}
		}
		if err != nil || op.Excuse != "" {
			return err
		}
		if again && retry.Sleep(t.starting, wait) != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}

// start asks for the operation with the room that the gate gave, and awaits it if AWS accepts.
func (t *turn) start(ctx context.Context, account *assign.Account, op *assign.Operation) (wait time.Duration, again bool, err error) {
	unanswered := false
	// A denial is how AWS refuses an account that has left. To wait it out within the call would hold up every other operation.
	status, err := t.Assignments.Start(retry.WithObserver(retry.WithFinalDenial(ctx), func(err error) {
		unanswered = unanswered || !retry.Throttling(err)
	}), account.Set, account.ID, op)
	t.gate.answered(status.State)
	if status.State == assign.Running {
		defer t.gate.ended()
	}
	if op.Uncertain = op.Uncertain || unanswered || err != nil; err != nil {
		return 0, false, err
	}
	if wait, again = op.Saw(time.Now(), status); op.ID != "" {
		// Others' first reads move this one's time while it waits.
		for err == nil && time.Since(op.Started) < t.gate.firstRead() {
			err = retry.Sleep(ctx, t.gate.firstRead()-time.Since(op.Started))
		}
		if err == nil {
			wait, again, err = t.await(ctx, account, op)
		}
	}
	if unanswered && err == nil {
		err = t.landed(ctx)
	}
	return wait, again, err
}

// await reads the operation's status until it has ended, or is slow.
func (t *turn) await(ctx context.Context, account *assign.Account, op *assign.Operation) (wait time.Duration, again bool, err error) {
	// One that an earlier visit left running says nothing of the usual time.
	for first, age := op.Status.State == assign.Running, t.gate.firstRead(); ; first = false {
		status, err := t.Assignments.Status(ctx, account.Set, op.Action, op.ID)
		if err != nil {
			return 0, false, err
		}
		if first {
			t.gate.firstReadWas(age, status.State)
		}
		if wait, again = op.Saw(time.Now(), status); op.ID == "" || !again {
			return wait, again, nil
		}
		if err := retry.Sleep(ctx, wait); err != nil {
			return 0, false, err
		}
	}
}

// excuse says why an operation cannot be made, if its account or its assignee has gone. How AWS
// refuses such an operation is not documented (assumption assignment-leftovers), so we ask.
func (t *turn) excuse(ctx context.Context, id string, op *assign.Operation) (string, error) {
	account, accountErr := t.Organization.Account(ctx, id)
	switch {
	case accountErr != nil:
	case account == nil:
		return "the account has left the organisation", nil
	case account.Inactive:
		return "the account is closed", nil
	}
	_, exists, err := t.Directory.Name(ctx, t.request.Spec.Rule.Store, op.Assignee)
	if err == nil && !exists {
		return "the " + string(op.Assignee.Kind) + " no longer exists", nil
	}
	// If these are refused as the operation was, its own refusal says more.
	if err = errors.Join(accountErr, err); retry.Code(err) != "" && !retry.WasInterrupted(err) && op.Status.State != assign.NotFound {
		return "", nil
	}
	return "", err
}
