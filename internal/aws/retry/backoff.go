// Package retry decides how long an AWS call may take, which failures are worth
// another try, and how long to wait before it.
package retry

import (
	"cmp"
	"context"
	"encoding/binary"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"time"
)

// Backoff is a wait that grows from First up to Longest.
type Backoff struct {
	First, Longest time.Duration
	// Factor multiplies it after each failure. The default is 2.
	Factor float64
}

// Delay is the wait after the given failure, counted from 0: between half of
// the grown value and all of it.
func (b Backoff) Delay(ctx context.Context, failures int) time.Duration {
	ceiling := time.Duration(min(float64(b.First)*math.Pow(cmp.Or(b.Factor, 2), float64(min(failures, 20))), float64(b.Longest)))
	return ceiling/2 + Jitter(ctx, ceiling/2)
}

// Wait sleeps for Delay.
func (b Backoff) Wait(ctx context.Context, failures int) error {
	return Sleep(ctx, b.Delay(ctx, failures))
}

// Sleep waits, and returns the context's cause if that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		timer := time.NewTimer(d)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

type seedKey struct{}

// WithSeed gives the work under ctx a jitter of its own, such as one for each
// invocation.
func WithSeed(ctx context.Context, seed string) context.Context {
	outer, _ := ctx.Value(seedKey{}).(string)
	return context.WithValue(ctx, seedKey{}, outer+seed)
}

// Jitter is a duration from 0 up to limit. It follows from the seed and the
// clock alone, so a run in virtual time repeats exactly.
func Jitter(ctx context.Context, limit time.Duration) time.Duration {
	seed, _ := ctx.Value(seedKey{}).(string)
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(seed))
	now := binary.BigEndian.AppendUint64(nil, uint64(time.Now().UnixNano())) //nolint:gosec // any bits will do
	_, _ = hash.Write(now)
	source := rand.NewPCG(hash.Sum64(), 0)
	return time.Duration(rand.New(source).Int64N(int64(limit) + 1)) //nolint:gosec // jitter is no secret
}
