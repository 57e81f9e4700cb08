package cost_test

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"runtime/debug"
	"testing"
	"testing/synctest"

	"github.com/policylatch/policylatch/test/cost"
)

var (
	seed        = flag.Uint64("seed", 1, "the simulator's seed")
	full        = flag.Bool("full", false, "run the rows about growth at full size, not at a fifth")
	traces      = flag.Bool("traces", false, "show the calls behind each figure, not only behind a missed one")
	findingsDir = flag.String("findings", "", "write each row's findings to ROW.json in this directory, for the benchmark")
)

func TestTargets(t *testing.T) {
	if testing.Short() {
		t.Skip("thousands of events")
	}
	// The SDK's garbage is a good part of the time, and the heap is small.
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	lab := cost.Lab{Seed: *seed, Shrink: 5}
	if *full {
		lab.Shrink = 1
	}
	for _, row := range cost.Rows {
		t.Run(row.Name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				findings, err := row.Measure(lab)
				if err != nil {
					t.Fatal(err)
				}
				for _, f := range findings {
					t.Logf("%s: %s (simulated; target: %s)", f.Work, f.Figure, f.Target)
					if f.Missed() {
						t.Error("the target is missed")
					}
					if f.Missed() || *traces {
						t.Logf("calls:\n%s", f.Run.Trace())
					}
				}
				save(t, row.Name, findings)
			})
		})
	}
}

func save(t *testing.T, row string, findings []cost.Finding) {
	if *findingsDir == "" {
		return
	}
	text, err := json.Marshal(findings)
	if err == nil {
		err = os.WriteFile(filepath.Join(*findingsDir, row+".json"), text, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
}
