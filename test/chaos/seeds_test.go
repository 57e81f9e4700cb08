package chaos

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"golang.org/x/sync/errgroup"
)

var (
	seedCount = flag.Uint64("seeds", 0, "how many seeds TestSeeds runs, if not the usual number")
	firstSeed = flag.Uint64("first", 1, "the first seed that TestSeeds runs")
	onlySeed  = flag.Uint64("seed", 0, "run this seed alone, and print its story")
	showCalls = flag.Bool("calls", false, "with -seed, also print every call and log line")
	draws     = AllDraws
	always    Draws
)

func init() {
	flag.Var(&draws, "draws", fmt.Sprint(`the families of draws: "all", "none", or a list such as "all,-stale" from `, []Draw(AllDraws)))
	flag.Var(&always, "always", "families that every seed uses")
}

// tracedFailures is how many failures print the end of their story; later ones are only named.
const tracedFailures = 2

func defaultSeeds() uint64 {
	if testing.Short() {
		return 24
	}
	return 200
}

// collectLess suits the garbage collector to a small live heap and much garbage.
func collectLess(t *testing.T) {
	if os.Getenv("GOGC") != "" {
		return
	}
	before := debug.SetGCPercent(800)
	t.Cleanup(func() { debug.SetGCPercent(before) })
}

func play(t *testing.T, seed uint64) (outcome Outcome) {
	synctest.Test(t, func(*testing.T) { outcome = Run(seed, draws, always) })
	return outcome
}

// ending is the part of a trace that leads up to its first violation.
func ending(trace string) string {
	lines := strings.Split(trace, "\n")
	end := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, " VIOLATION ") }) + 1
	return strings.Join(lines[max(0, end-40):end], "\n")
}

func TestSeeds(t *testing.T) {
	if *onlySeed != 0 {
		outcome := play(t, *onlySeed)
		tell := outcome.Story
		if *showCalls {
			tell = outcome.Trace
		}
		fmt.Print(tell(), outcome.Totals, "\n")
		for _, violation := range outcome.Violations {
			t.Error(violation)
		}
		return
	}
	collectLess(t)
	var (
		mu       sync.Mutex
		totals   Totals
		failures int
		byRule   = map[string][]uint64{}
		running  errgroup.Group
	)
	running.SetLimit(runtime.GOMAXPROCS(0))
	failFast := flag.Lookup("test.failfast").Value.String() == "true"
	for seed := *firstSeed; seed < *firstSeed+cmp.Or(*seedCount, defaultSeeds()) && (!failFast || !t.Failed()); seed++ {
		running.Go(func() error {
			outcome := play(t, seed)
			mu.Lock()
			defer mu.Unlock()
			totals.Add(outcome.Totals)
			if len(outcome.Violations) == 0 {
				return nil
			}
			first := outcome.Violations[0]
			byRule[first.Rule] = append(byRule[first.Rule], seed)
			t.Errorf("seed %d: %s", seed, clutter.ReplaceAllString(first.String(), ""))
			if failures++; failures <= tracedFailures {
				t.Logf("the end of its story:\n%s\nrepeat with: go test ./test/chaos -run TestSeeds -draws=%s -always=%s -seed=%d",
					ending(outcome.Story()), &draws, &always, seed)
			}
			return nil
		})
	}
	_ = running.Wait() // Failures go to t.
	for _, rule := range slices.Sorted(maps.Keys(byRule)) {
		t.Logf("%s: seeds %v", rule, slices.Sorted(slices.Values(byRule[rule])))
	}
	fmt.Printf("simulated: %s; %d seeds failed\n", totals, failures)
}

func TestASeedRepeats(t *testing.T) {
	for seed := range defaultSeeds() / 12 {
		first, second := strings.Split(play(t, 1+seed).Trace(), "\n"), strings.Split(play(t, 1+seed).Trace(), "\n")
		if len(first) < 50 {
			t.Errorf("seed %d has a trace of only %d lines", 1+seed, len(first))
		}
		for i := range min(len(first), len(second)) {
			if first[i] != second[i] {
				t.Errorf("seed %d differs at line %d:\n%s\n%s", 1+seed, 1+i, first[i], second[i])
				break
			}
		}
	}
}
