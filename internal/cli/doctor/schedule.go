package doctor

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/cli/installs"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/store/agenda"
)

var rateExpression = regexp.MustCompile(`^rate\((\d+) (minute|hour|day)s?\)$`)

func scheduleOf(in installs.Install) string {
	return cmp.Or(strings.TrimSpace(in.Variables["POLICYLATCH_RECONCILE_SCHEDULE"]), "none")
}

// longestSilence allows for two missed passes, and one that takes a whole invocation. It is 0 for a cron expression.
func longestSilence(schedule string, invocation time.Duration) time.Duration {
	parts := rateExpression.FindStringSubmatch(schedule)
	if parts == nil {
		return 0
	}
	count, _ := strconv.Atoi(parts[1]) // The pattern admits only digits.
	return 3*time.Duration(count)*map[string]time.Duration{"minute": time.Minute, "hour": time.Hour, "day": 24 * time.Hour}[parts[2]] + invocation
}

// checkSchedule goes by what the passes leave in the table, which proves the rule, its permission and the function together.
func (e *examination) checkSchedule(ctx context.Context) (results []Result, _ error) {
	table, err := e.table(ctx)
	if err != nil {
		return nil, err
	}
	todo, schedule := table.Agenda, scheduleOf(e.install)
	for _, key := range slices.Sorted(maps.Keys(todo.Holds)) {
		hold := todo.Holds[key]
		results = append(results, note("%s is %s", hold.Target, terminal.Hold(hold)).fix("Once the incident is over: policylatch hold %s --lift", hold.Target))
	}
	for _, key := range slices.Sorted(maps.Keys(todo.Repairs)) {
		if todo.Repairs[key].HasGivenUp() {
			results = append(results, finding("AutoRepair has given up on %s, where something keeps removing access.", key).fix("Find that in CloudTrail, stop it, and run policylatch repair."))
		}
	}
	waiting := slices.Concat(todo.Entries, todo.Leftovers)
	if len(waiting) == 0 {
		return orOK(results, "No resource needs a scheduled pass."), nil
	}
	// A pass leaves no trace while nothing needs it.
	since := slices.MinFunc(waiting, func(a, b agenda.Entry) int { return a.Added.Compare(b.Added) }).Added
	passed := todo.Last.Ended.After(since)
	if passed {
		since = todo.Last.Ended
	}
	switch silence := longestSilence(schedule, e.install.Timeout); {
	case passed && todo.Last.Failure != "":
		results = append(results, finding("The last pass, at %s, failed: %s", terminal.Stamp(since), todo.Last.Failure).fix("Mend that. The next pass tries again."))
	case schedule == "none":
		results = append(results, note("ReconcileSchedule is none, so passes for %s run only when something else starts them.", terminal.Count(len(waiting), "resource")).
			fix("Deploy policylatch with a schedule, unless another region has one."))
	case silence > 0 && time.Since(since) > silence:
		results = append(results, finding("No pass has ended since %s, and the schedule is %s.", terminal.Stamp(since), schedule).
			fix("Read the function's log, and enable the schedule: aws events enable-rule --name policylatch-reconcile --region %s", e.install.Region))
	case !passed:
		results = append(results, note("No pass has ended since a resource asked for one, at %s.", terminal.Stamp(since)).fix("Run doctor again after the next pass."))
	case silence == 0:
		results = append(results, note("The last pass ended well, at %s. Whether that keeps to %s was not worked out.", terminal.Stamp(since), schedule))
	}
	return orOK(results, "The last pass ended well, at %s.", terminal.Stamp(since)), nil
}
