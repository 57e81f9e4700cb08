package offline

import (
	"context"
	"testing"
	"testing/synctest"
)

// InVirtualTime runs work on a clock that jumps ahead whenever all its goroutines wait,
// so the function's waits take no real time and need no switch to turn them off.
//
// Go offers such a clock only through testing/synctest, which wants a T just to report a
// test's failure to. A blank one serves, and unlike testing.Main it reads no flags, prints
// nothing and does not end the process.
//
// work must end every goroutine that it starts. It must not wait on a context or a channel
// that was made outside, since the clock stands still during such a wait.
func InVirtualTime(work func() error) (err error) {
	synctest.Test(new(testing.T), func(*testing.T) { err = work() })
	return err
}

// interruptible returns as soon as ctx ends, and leaves work to end with the process.
// That is safe because the offline commands change nothing outside their own memory.
func interruptible(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
