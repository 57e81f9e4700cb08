package owner

import (
	"testing"
	"time"
)

func TestNobodyWaitsForAnEventThatAnotherHasFollowed(t *testing.T) {
	first := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	second := first.Add(15 * time.Minute)
	r := Record{Latest: Latest{Sent: first, Kind: Create}, Attempts: []*Attempt{{Received: first}}}
	if !r.Awaited(second) {
		t.Error("the latest event is not awaited")
	}
	r.Latest = Latest{Sent: second, Kind: Update}
	if r.Awaited(second) || !r.AtWork(second) {
		t.Errorf("after a later event: awaited %t, at work %t", r.Awaited(second), r.AtWork(second))
	}
}
