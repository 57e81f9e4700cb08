package assigner

import (
	"context"
	"sync"
	"time"

	"github.com/policylatch/policylatch/internal/core/assign"
)

// visitsAhead is how many accounts are made ready beyond those that the window has room for.
const visitsAhead = 2

// gate lets goroutines wait for room in an assign.Window.
type gate struct {
	mu     sync.Mutex
	window assign.Window
	visits int
	// changed is closed, and replaced, whenever there may be more room.
	changed chan struct{}
}

func newGate() *gate { return &gate{changed: make(chan struct{})} }

// await calls try, under the lock, until it is done or fails. It may name a time for the next try.
func (g *gate) await(ctx context.Context, try func() (done bool, retry time.Time, err error)) error {
	for ctx.Err() == nil {
		g.mu.Lock()
		done, retry, err := try()
		changed := g.changed
		g.mu.Unlock()
		if done || err != nil {
			return err
		}
		var timer <-chan time.Time
		if !retry.IsZero() {
			timer = time.After(time.Until(retry))
		}
		select {
		case <-changed:
		case <-timer:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

func (g *gate) change(edit func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	edit()
	close(g.changed)
	g.changed = make(chan struct{})
}

// enter waits until another account is worth listing. leave must follow.
func (g *gate) enter(ctx context.Context) error {
	return g.await(ctx, func() (room bool, _ time.Time, _ error) {
		if room = g.visits < g.window.Share()+visitsAhead; room {
			g.visits++
		}
		return room, time.Time{}, nil
	})
}

func (g *gate) leave() { g.change(func() { g.visits-- }) }

// ask waits until an operation may be asked for. answered must follow, and then ended if AWS accepted it.
func (g *gate) ask(ctx context.Context) error {
	return g.await(ctx, func() (bool, time.Time, error) {
		if g.window.Crowded(time.Now()) {
			return false, time.Time{}, errCrowded
		}
		ok, retry := g.window.Ask(time.Now())
		return ok, retry, nil
	})
}

func (g *gate) answered(state assign.State) {
	g.change(func() { g.window.Answered(time.Now(), state) })
}

func (g *gate) ended() { g.change(g.window.Ended) }

func (g *gate) firstReadWas(age time.Duration, state assign.State) {
	g.change(func() { g.window.FirstReadWas(age, state) })
}

func (g *gate) firstRead() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.window.FirstRead()
}

func (g *gate) crowded() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.window.Crowded(time.Now())
}
