// Package coverage is how a read says what it did not see. A read that can
// succeed in part returns Gaps beside what it found, and its caller passes them on.
package coverage

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/policylatch/policylatch/internal/aws/refusal"
)

// Gap is one thing that a read did not see.
type Gap struct {
	// What completes "Not checked: ", as in "the stacks in eu-west-1".
	What string
	// Cause is why it could not be read, or nil if it was left out on purpose.
	Cause error
}

// String is What, with the cause.
func (g Gap) String() string {
	if g.Cause == nil {
		return g.What
	}
	return g.What + ": " + refusal.Plain(g.Cause)
}

// MarshalText writes a gap as its String.
func (g Gap) MarshalText() ([]byte, error) { return []byte(g.String()), nil }

// Gaps are all that a read did not see. The zero value says that it saw everything.
type Gaps []Gap

// Unread is something that should have been read, and was not because of cause.
// With a nil cause there is no gap.
func Unread(cause error, format string, args ...any) Gaps {
	if cause == nil {
		return nil
	}
	return Gaps{{What: fmt.Sprintf(format, args...), Cause: cause}}
}

// Noted is something that was rightly left out: a flag excludes it, a deploy is
// changing it, or it is a region that nobody can use. The text gives the reason.
func Noted(format string, args ...any) Gaps { return Gaps{{What: fmt.Sprintf(format, args...)}} }

// Partial reports whether anything that should have been read was not.
func (g Gaps) Partial() bool { return g.Err() != nil }

// Err describes the first such thing, or is nil.
func (g Gaps) Err() error {
	for _, gap := range g {
		if gap.Cause != nil {
			return errors.New("could not check " + gap.String())
		}
	}
	return nil
}

// Sorted is the gaps in an order that does not depend on timing, each once.
func (g Gaps) Sorted() Gaps {
	sorted := slices.SortedStableFunc(slices.Values(g), func(a, b Gap) int { return cmp.Compare(a.What, b.What) })
	return slices.CompactFunc(sorted, func(a, b Gap) bool { return a.What == b.What })
}
