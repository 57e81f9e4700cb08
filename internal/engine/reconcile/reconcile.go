// Package reconcile is the scheduled pass. It does what no event asks for: it has rules
// follow the organisation, finishes what events left behind, and puts back what resources
// with AutoRepair have lost. Passes may overlap each other and deploys, from any region,
// since every change is made under its target's lock, by the same code as a deploy's.
package reconcile

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/policylatch/policylatch/internal/aws/pace"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/owner"
	"github.com/policylatch/policylatch/internal/core/timing"
	"github.com/policylatch/policylatch/internal/engine/assigner"
	"github.com/policylatch/policylatch/internal/engine/drift"
	"github.com/policylatch/policylatch/internal/engine/lifecycle"
	"github.com/policylatch/policylatch/internal/engine/provider"
	"github.com/policylatch/policylatch/internal/engine/round"
	"github.com/policylatch/policylatch/internal/parallel"
	"github.com/policylatch/policylatch/internal/store/agenda"
)

const (
	// Operator is who the history says made a pass's changes.
	Operator = "the scheduled pass"
	// width is how many records are read at once.
	width = 8
	// maxFailures bounds the failures that a pass reports. The log has them all.
	maxFailures = 5
)

// pass is one call of Run.
type pass struct {
	*provider.Provider
	log      *slog.Logger
	began    time.Time
	rounds   round.Engine
	assigner *assigner.Engine
	scanner  *drift.Scanner

	mu       sync.Mutex
	failures []error
}

// claim is a live claim that has asked for the pass.
type claim struct {
	*owner.Claim
	owner attach.Owner
	// deploying says that CloudFormation waits for an event of its resource.
	deploying bool
}

// Run makes one pass. What fails for one resource does not keep it from the others.
func Run(ctx context.Context, p *provider.Provider, log *slog.Logger, invocation string) error {
	todo, err := p.Agenda.Read(ctx)
	if err != nil || len(todo.Entries)+len(todo.Leftovers) == 0 {
		return err
	}
	rounds := p.Rounds(fmt.Sprintf("%s (invocation %s)", Operator, invocation), log)
	s := &pass{Provider: p, log: log, began: time.Now(), rounds: rounds, assigner: assigner.New(p, rounds), scanner: drift.New(p)}
	claims := s.readClaims(ctx, todo.Entries)
	s.fail(s.follow(ctx, claims, invocation))
	// Either can wait long for one target, and must not keep the other from its turn.
	gently := pace.With(ctx, pace.Third())
	s.fail(parallel.All(func() error {
		each(gently, s, todo.Leftovers, width, func(entry agenda.Entry) error { return s.finishLeftovers(gently, entry, invocation) })
		return nil
	}, func() error { return s.repair(gently, claims) }))

	ended := agenda.Pass{Ended: time.Now()}
	if err = errors.Join(s.failures[:min(len(s.failures), maxFailures)]...); err != nil {
		ended.Failure = err.Error()
	}
	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), timing.Leaving)
	defer cancel()
	return errors.Join(err, p.Agenda.SavePass(leaving, ended))
}

// fail notes an error, if there is one, and reports whether there was.
func (s *pass) fail(err error) bool {
	if err == nil {
		return false
	}
	s.log.Error("pass could not do all its work", "error", err.Error())
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures = append(s.failures, err)
	return true
}

// each does the work for every item, side by side, and notes its failures.
func each[T any](ctx context.Context, s *pass, items []T, width int, work func(T) error) {
	_, err := parallel.Each(len(items), width, func(i int) error {
		s.fail(work(items[i]))
		return context.Cause(ctx)
	})
	s.fail(err)
}

// readClaims reads the entries' records, and strikes off those that have nothing for a pass.
func (s *pass) readClaims(ctx context.Context, entries []agenda.Entry) (claims []claim) {
	each(ctx, s, entries, width, func(entry agenda.Entry) error {
		record, _, err := s.Records.Load(ctx, owner.Event{Owner: entry.Owner})
		if err != nil {
			return err
		}
		scheduled := slices.DeleteFunc(slices.Clone(record.Claims), func(c *owner.Claim) bool { return !c.Spec.Scheduled() })
		s.mu.Lock()
		for _, c := range scheduled {
			if c.Release == nil && c.Answered() {
				claims = append(claims, claim{c, entry.Owner, record.Awaited(time.Now())})
			}
		}
		s.mu.Unlock()
		// An event adds its entry before its work, and the record shows a new option only after it.
		if len(scheduled) == 0 && time.Since(entry.Added) > 2*timing.EventLifetime {
			return s.Agenda.Strike(ctx, entry)
		}
		return nil
	})
	return claims
}

// finishLeftovers strikes the entry off once the work has an outcome. If that is AWS's
// refusal, another pass could do no better, and "policylatch drift" reports it.
func (s *pass) finishLeftovers(ctx context.Context, entry agenda.Entry, invocation string) error {
	over, err := lifecycle.FinishLeftovers(ctx, s.Provider, s.log, entry.Owner, invocation)
	if over {
		return errors.Join(err, s.Agenda.Strike(ctx, entry))
	}
	return err
}

// live reports whether the claim's stack holds it, and is neither changing nor deleting it. Nothing is granted for any other.
func (s *pass) live(ctx context.Context, c claim) (bool, error) {
	wanted, err := s.scanner.Wanted(ctx, c.owner, c.ID)
	if err == nil && !wanted {
		s.log.Info("nothing is granted for a resource that is being changed or deleted, or has left its stack", "owner", c.owner.String())
	}
	return wanted, err
}
