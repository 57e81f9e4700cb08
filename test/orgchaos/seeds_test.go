package orgchaos

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"golang.org/x/sync/errgroup"

	"github.com/policylatch/policylatch/test/chaos"
)

var (
	seedCount = flag.Uint64("seeds", 36, "how many seeds TestSeeds runs")
	firstSeed = flag.Uint64("first", 1, "the first seed that TestSeeds runs")
	onlySeed  = flag.Uint64("seed", 0, "run this seed alone, and print its story")
	showCalls = flag.Bool("calls", false, "print every call and log line in a story")
)

func TestMain(m *testing.M) {
	// There is a small live heap, and much garbage.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(800)
	}
	m.Run()
}

func play(t *testing.T, seed uint64) (outcome chaos.Outcome) {
	synctest.Test(t, func(*testing.T) { outcome = Run(seed) })
	return outcome
}

func story(outcome chaos.Outcome) string {
	if *showCalls {
		return outcome.Trace()
	}
	return outcome.Story()
}

func TestSeeds(t *testing.T) {
	if *onlySeed != 0 {
		outcome := play(t, *onlySeed)
		fmt.Print(story(outcome), outcome.Totals, "\n")
		for _, violation := range outcome.Violations {
			t.Error(violation)
		}
		return
	}
	var (
		mu      sync.Mutex
		totals  chaos.Totals
		failed  = map[string][]uint64{}
		running errgroup.Group
	)
	running.SetLimit(runtime.GOMAXPROCS(0))
	failFast := flag.Lookup("test.failfast").Value.String() == "true"
	for seed := *firstSeed; seed < *firstSeed+*seedCount && (!failFast || !t.Failed()); seed++ {
		running.Go(func() error {
			outcome := play(t, seed)
			mu.Lock()
			defer mu.Unlock()
			if totals.Add(outcome.Totals); len(outcome.Violations) > 0 {
				first := outcome.Violations[0]
				t.Errorf("seed %d: %s", seed, first)
				if failed[first.Rule] == nil {
					t.Logf("its story:\n%s\nrepeat with: go test ./test/orgchaos -run TestSeeds -seed=%d", story(outcome), seed)
				}
				failed[first.Rule] = append(failed[first.Rule], seed)
			}
			return nil
		})
	}
	_ = running.Wait() // Failures go to t.
	for _, rule := range slices.Sorted(maps.Keys(failed)) {
		t.Logf("%s: seeds %v", rule, slices.Sorted(slices.Values(failed[rule])))
	}
	fmt.Printf("simulated: %s; %d seeds failed\n", totals, len(slices.Concat(slices.Collect(maps.Values(failed))...)))
}
