package cost

import (
	"slices"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

func at(milliseconds int64) time.Time { return time.UnixMilli(1e6 + milliseconds) }

func TestCallsMadeTogetherAreOneRoundTrip(t *testing.T) {
	run := Run{Calls: []awssim.Call{{Time: at(0)}, {Time: at(20)}, {Time: at(21)}, {Time: at(45)}}}
	if got := run.RoundTrips(); got != 3 {
		t.Errorf("got %d round trips, want 3", got)
	}
}

func TestOnlyWaitersCountForHandOffsAndRates(t *testing.T) {
	run := Run{lock: []lockRequest{
		{invocation: 1, answered: at(0), acquired: true},
		{invocation: 2, answered: at(100)},
		{invocation: 2, answered: at(600)},
		{invocation: 1, answered: at(1000), released: true},
		{invocation: 2, answered: at(1100), acquired: true},
		{invocation: 2, answered: at(1120), released: true},
		{invocation: 3, answered: at(5000), acquired: true},
	}}
	if got, want := run.handOffs(), []time.Duration{100 * time.Millisecond}; !slices.Equal(got, want) {
		t.Errorf("got hand-offs %v, want %v", got, want)
	}
	if got, want := run.waiterRates(), []float64{2}; !slices.Equal(got, want) {
		t.Errorf("got rates %v, want %v", got, want)
	}
}
