package chaos

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/test/chaos/model"
)

// trace gathers a run's story. Nothing is formatted until somebody wants to read it.
type trace struct {
	mu    sync.Mutex
	notes []note
}

type note struct {
	time   time.Time
	format string
	args   []any
}

func (t *trace) note(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.notes = append(t.notes, note{time.Now(), format, args})
}

func (t *trace) change(c awssim.Change) {
	verb := map[bool]string{true: "gets", false: "loses"}[c.Added]
	if c.Boundary {
		verb += " the boundary"
	}
	t.note("CHANGE %s %s %s, by %s", c.Target, verb, c.Policy, c.Caller)
}

func clock(t time.Time) string { return t.UTC().Format("15:04:05.000") }

// clutter is the parts of ARNs and ids that say nothing within one account, and fields that are zero.
var clutter = regexp.MustCompile(`arn:[\w-]+:iam::\w+:policy|arn:[\w-]+:sso:::permissionSet/[\w-]+/|arn:[\w-]+:cloudformation:[\w-]+:\d+:stack/|` +
	`\{Faults:\[\]\}| ?Faults:\[\]|-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}|\b[A-Z]\w+:(false|0s|0|<nil>|\[\]) |\bAction: | (trigger|spelling|timeout)=0\b| role=""`)

// merge returns the notes, calls, log lines and violations in the order of time.
func (t *trace) merge(calls []awssim.Call, logs string, violations []model.Violation) string {
	type line struct {
		time time.Time
		text string
	}
	var lines []line
	for _, n := range t.notes {
		lines = append(lines, line{n.time, fmt.Sprintf(n.format, n.args...)})
	}
	for _, c := range calls {
		if c.Service == "s3" {
			c.Resource = ""
		}
		lines = append(lines, line{c.Time, fmt.Sprintf("  call %s %s:%s %s -> %s", c.Caller, c.Service, c.Operation, c.Resource, c.Outcome)})
	}
	for record := range strings.Lines(logs) {
		if at, text := readLog(record); text != "" {
			lines = append(lines, line{at, "  log  " + text})
		}
	}
	for _, v := range violations {
		lines = append(lines, line{v.Time, "VIOLATION " + v.Rule + ": " + v.Detail})
	}
	// Goroutines that act at one instant have no order of their own.
	slices.SortFunc(lines, func(a, b line) int { return cmp.Or(a.time.Compare(b.time), cmp.Compare(a.text, b.text)) })
	var text strings.Builder
	for _, l := range lines {
		fmt.Fprintln(&text, clock(l.time), strings.TrimRight(clutter.ReplaceAllString(l.text, ""), " "))
	}
	return text.String()
}

// readLog puts a JSON log line in fewer words. It has none for metrics.
func readLog(record string) (at time.Time, text string) {
	var fields object
	if json.Unmarshal([]byte(record), &fields) != nil || fields["_aws"] != nil {
		return at, ""
	}
	at, _ = time.Parse(time.RFC3339Nano, fmt.Sprint(fields["time"]))
	text = fmt.Sprintf("%v %v %v: %v", fields["invocation"], fields["stack"], fields["resource"], fields["msg"])
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains([]string{"time", "level", "invocation", "stack", "resource", "msg", "event", "fence"}, name) && fields[name] != "" {
			text += fmt.Sprintf(" %s=%v", name, fields[name])
		}
	}
	return at, text
}
