// Package metrics gathers an invocation's figures and logs them as one line in
// CloudWatch's embedded metric format.
package metrics

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"
)

// Namespace holds all our metrics. They have no dimensions, so no text from an
// event can reach one.
const Namespace = "policylatch"

// Name is a metric's name.
type Name string

// The metrics.
const (
	Succeeded        Name = "Succeeded"
	Failed           Name = "Failed"
	Unanswered       Name = "Unanswered"
	UnknownID        Name = "UnknownId"
	ProvisioningOwed Name = "ProvisioningOwed"
	NotRestored      Name = "NotRestored"
	Parked           Name = "Parked"
	Drift            Name = "Drift"
	ReconcileFailed  Name = "ReconcileFailed"
	Repaired         Name = "Repaired"
	RepairGivenUp    Name = "RepairGivenUp"
	Retries          Name = "Retries"
	LockWait         Name = "LockWait"
	ClaimsInRound    Name = "ClaimsInRound"
)

// maxSamples is the most values that the format takes for one metric.
const maxSamples = 100

// Set is the figures of one invocation.
type Set struct {
	mu     sync.Mutex
	values map[Name][]int64
}

type setKey struct{}

// Collect returns a context whose figures go to the returned set.
func Collect(ctx context.Context) (context.Context, *Set) {
	set := &Set{values: map[Name][]int64{}}
	return context.WithValue(ctx, setKey{}, set), set
}

// Count adds to a counter.
func Count(ctx context.Context, name Name, n int) {
	update(ctx, name, func(values []int64) []int64 {
		if len(values) == 0 {
			return []int64{int64(n)}
		}
		values[0] += int64(n)
		return values
	})
}

// Sample records one measurement.
func Sample(ctx context.Context, name Name, value int64) {
	update(ctx, name, func(values []int64) []int64 {
		return append(values[:min(len(values), maxSamples-1)], value)
	})
}

func update(ctx context.Context, name Name, change func([]int64) []int64) {
	if set, ok := ctx.Value(setKey{}).(*Set); ok {
		set.mu.Lock()
		defer set.mu.Unlock()
		set.values[name] = change(set.values[name])
	}
}

// Log writes the line, unless nothing was recorded.
func (s *Set) Log(log *slog.Logger) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.values) == 0 {
		return
	}
	var (
		definitions []map[string]string
		fields      []any
	)
	for _, name := range slices.Sorted(maps.Keys(s.values)) {
		unit := "Count"
		if name == LockWait {
			unit = "Milliseconds"
		}
		definitions = append(definitions, map[string]string{"Name": string(name), "Unit": unit})
		fields = append(fields, string(name), s.values[name])
	}
	log.Info("metrics", append(fields, "_aws", map[string]any{
		"Timestamp": time.Now().UnixMilli(),
		"CloudWatchMetrics": []map[string]any{
			{"Namespace": Namespace, "Dimensions": [][]string{{}}, "Metrics": definitions},
		},
	})...)
}
