package cost

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

// Run is what one operation cost.
type Run struct {
	Began, Ended time.Time
	SlowestEvent time.Duration
	// Calls are in the order that they were sent, refused ones too.
	Calls       []awssim.Call
	Invocations []awssim.Invocation
	// BytesRead and BytesWritten are the table's, in whole items.
	BytesRead, BytesWritten int
	LogBytes                int
	// PeakMemory is 0 without a Host.
	PeakMemory int

	lock []lockRequest
}

// Took is the run's length.
func (r Run) Took() time.Duration { return r.Ended.Sub(r.Began) }

// Billed is the Lambda time of all its invocations.
func (r Run) Billed() time.Duration { return awssim.Billed(r.Invocations) }

// Count counts the calls to a service, or only those of the given operations.
func (r Run) Count(service string, operations ...string) (n int) {
	for _, call := range r.Calls {
		if call.Service == service && (len(operations) == 0 || slices.Contains(operations, call.Operation)) {
			n++
		}
	}
	return n
}

func (r Run) provisionings() (n int) {
	for _, call := range r.Calls {
		if call.Operation == "ProvisionPermissionSet" && call.Outcome == "ok" {
			n++
		}
	}
	return n
}

func (r Run) tableBytes() int { return r.BytesRead + r.BytesWritten }

// RoundTrips is the longest chain of calls that each began after the one before had ended.
func (r Run) RoundTrips() (n int) {
	var free time.Time
	for _, call := range r.Calls {
		if !call.Time.Before(free) {
			n, free = n+1, call.Time.Add(CallTime)
		}
	}
	return n
}

// Trace lists a short run's calls, and tallies a long one's.
func (r Run) Trace() string {
	var lines []string
	tally := map[string]int{}
	for _, call := range r.Calls {
		tally[call.Operation+" "+call.Outcome]++
		lines = append(lines, fmt.Sprintf("%8s %s %s: %s", seconds(call.Time.Sub(r.Began)), call.Operation, call.Resource, call.Outcome))
	}
	if len(lines) > 40 {
		lines = nil
		for _, kind := range slices.Sorted(maps.Keys(tally)) {
			lines = append(lines, fmt.Sprintf("%8d %s", tally[kind], kind))
		}
	}
	return strings.Join(lines, "\n")
}

// Median returns the middle one of items, the greater of two. There must be one at least.
func Median[T any](items []T, by func(T) time.Duration) T {
	return slices.SortedFunc(slices.Values(items), func(a, b T) int { return cmp.Compare(by(a), by(b)) })[len(items)/2]
}

func seconds(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

// Megabytes writes a size in millions of bytes.
func Megabytes(bytes int) string { return fmt.Sprintf("%.1f MB", float64(bytes)/1e6) }
