package access_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/policylatch/policylatch/internal/aws/pace"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/sampleorg"
)

var accounts = flag.Int("accounts", 120, "the size of the organisation in TestItKeepsToItsRate")

// The floor is the calls that any complete report needs: a list for each role, and six for each set.
func TestItKeepsToItsRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := rateLimits
		b.Latency = 200 * time.Millisecond
		o := organisation{Cloud: awssim.New(awssim.Options{Behaviour: b}), t: t}
		defer o.Close()
		company, err := sampleorg.Build(o.Cloud, *accounts)
		must(t, err, company.AssignByHand())
		roles := map[string]bool{}
		for _, a := range o.SSO.Assignments() {
			roles[a.Set+a.Account] = true
		}
		floor := time.Duration(len(roles)+6*len(company.Sets)) * time.Second / pace.IdentityCenter

		got := o.access()
		got.has(t, 0, fmt.Sprint(len(o.SSO.Assignments()), " assignments of 35 permission sets"), "Reading assignments: ")
		lines := strings.Count(got.stdout, " → ")
		t.Logf("%d assignments of %d rules in %d lines; %d calls in %s, %.2f times the floor",
			len(o.SSO.Assignments()), len(company.Rules), lines, got.calls["sso"], got.took.Round(time.Second), float64(got.took)/float64(floor))
		if got.took > floor*13/10 || o.Throttled("") > 0 || lines > len(company.Rules) {
			t.Errorf("it took %s for a floor of %s, was throttled %d times, and wrote\n%s", got.took, floor, o.Throttled(""), got.stdout)
		}
		for _, args := range []string{"--account payments-prod-1", "--group okta-sre", "--policy AdministratorAccess"} {
			part := o.access(strings.Fields(args)...)
			t.Logf("%s: %d calls in %s", args, part.calls["sso"], part.took.Round(time.Second))
			if part.code != 0 || part.took > got.took/5 {
				t.Errorf("%s exits %d after %s", args, part.code, part.took)
			}
		}
		o.deny("ListAccountAssignments", "")
		denied := o.access()
		if denied.has(t, 1, "more, because"); denied.took > got.took/4 {
			t.Errorf("a missing permission took %s to show", denied.took)
		}
	})
}
