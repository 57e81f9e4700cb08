package formats

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/policylatch/policylatch/internal/store/table"
)

// Two regions share one table, and are upgraded one after the other. The recorded stacks are the
// second region's. Its release has posted a request in format 1, and gets no event again until its upgrade.
func TestOneRegionIsUpgradedBeforeTheOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReplay(t, readRecording(t, "testdata/in-flight-1/posted.json"))
		before := scan(t, r.World)
		r.running.Go(func() {
			// The dead holder's lease still runs, so the new request lies beside the old one.
			time.Sleep(3 * time.Second)
			if formats := requestFormats(t, scan(t, r.World)); !slices.Equal(formats, []int{1, table.PolicyFormat}) {
				t.Errorf("the posted requests have the formats %v, by which an older release knows what to leave alone", formats)
			}
		})

		r.do(operation{Stack: "upgraded", Resource: gets(role, sns, kinesis)}, "CREATE_COMPLETE")
		if waited := time.Since(r.Stopped); waited >= time.Minute {
			t.Fatalf("the upgraded region waited %s, until the other had its events again", waited)
		}
		r.is("once the upgraded region has served both requests", state{role: has(s3, sns, sqs, kinesis)})
		for _, now := range scan(t, r.World) {
			kept := slices.ContainsFunc(before, func(old item) bool { return maps.EqualFunc(old, now, maps.Equal) })
			switch key := now["pk"]["S"]; {
			case !kept && now[table.FormatAttribute]["N"] != strconv.Itoa(table.PolicyFormat):
				t.Errorf("%s was written without the format that makes an older release refuse it", key)
			case !kept && strings.HasPrefix(key, "owner#") && !strings.Contains(key, "/upgraded/"):
				t.Errorf("%s is the other region's record, and was changed", key)
			}
		}

		// Lambda's retry now gives the second region's events to the new release.
		r.running.Wait()
		r.rest()
		r.updateAndRollBack(r.Engine.Stacks())
		r.deleteAll()
		r.is("after the last Delete", nil)
	})
}

func requestFormats(t *testing.T, items []item) (formats []int) {
	for _, attributes := range items {
		for name, value := range attributes {
			if strings.HasPrefix(name, "req#") {
				// An older release reads these, with these types, from a request of any format.
				var request struct {
					V                  int
					Received, Deadline time.Time
					Policies           []string
				}
				must(t, json.Unmarshal([]byte(value["S"]), &request))
				formats = append(formats, request.V)
			}
		}
	}
	slices.Sort(formats)
	return formats
}
