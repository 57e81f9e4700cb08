package retry_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/policylatch/policylatch/internal/aws/retry"
)

func TestDelayDoublesUpToItsCeiling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backoff := retry.Backoff{First: time.Second, Longest: 5 * time.Second}
		for failures, ceiling := range map[int]time.Duration{0: time.Second, 1: 2 * time.Second, 2: 4 * time.Second, 3: 5 * time.Second, 1000: 5 * time.Second} {
			for range 100 {
				start := time.Now()
				if err := backoff.Wait(t.Context(), failures); err != nil || time.Since(start) < ceiling/2 || time.Since(start) > ceiling {
					t.Fatalf("after %d failures: waited %v, %v", failures, time.Since(start), err)
				}
			}
		}
	})
}

func TestJitterFollowsSeedAndClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		jitter := func(outer, inner string) time.Duration {
			return retry.Jitter(retry.WithSeed(retry.WithSeed(t.Context(), outer), inner), time.Hour)
		}
		first := jitter("a", "x")
		if first != jitter("a", "x") || first == jitter("b", "x") || first == jitter("a", "y") {
			t.Error("the jitter does not follow from both seeds")
		}
		time.Sleep(time.Nanosecond)
		if first == jitter("a", "x") {
			t.Error("the jitter does not follow from the clock")
		}
	})
}

func TestSleepEndsWithTheContextsCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cause, start := errors.New("out of time"), time.Now()
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, cause)
		defer cancel()
		for _, d := range []time.Duration{time.Hour, 0} {
			if err := retry.Sleep(ctx, d); !errors.Is(err, cause) || time.Since(start) != time.Second {
				t.Errorf("got %v after %v", err, time.Since(start))
			}
		}
	})
}
