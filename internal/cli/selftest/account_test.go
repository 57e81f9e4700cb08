package selftest

import (
	"context"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/policylatch/policylatch/internal/cli/installs"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/cfnapi"
	"github.com/policylatch/policylatch/internal/sim/world"
	"github.com/policylatch/policylatch/internal/spec/install"
)

// The callers: of a run, and of the clean-up after one that was killed.
const operator, successor = "operator", "successor"

// The parameters of three installs.
var (
	trialLists = map[string]string{"AllowedPolicies": "arn:*:iam::aws:policy/AWSDenyAll", "AllowedTargets": "arn:*:iam::*:role/policylatch-smoke/*"}
	appLists   = map[string]string{"AllowedPolicies": "arn:*:iam::*:policy/app/*", "AllowedTargets": "arn:*:iam::*:role/app/*"}
	wideLists  = map[string]string{"AllowedPolicies": "*", "IdentityCenterRegion": "us-east-1"}
)

// account has policylatch installed as template.yaml installs it, with its role's policy enforced.
type account struct {
	*testing.T
	*world.World
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// simulate runs a test in virtual time.
func simulate(t *testing.T, parameters map[string]string, options world.Options, test func(a account)) {
	t.Parallel()
	provider, err := install.Evaluate(install.Site{}, parameters)
	must(t, err)
	page, err := os.ReadFile("../../../docs/verify.md")
	must(t, err)
	policy, err := os.ReadFile("../../../docs/policies/selftest.json")
	must(t, err)
	_, permissions, _ := strings.Cut(string(page), "### The policy for selftest")
	permissions += string(policy)
	options.Environment = provider.Environment
	synctest.Test(t, func(t *testing.T) {
		w := world.New(options)
		defer w.Close()
		defer cfnapi.Serve(w.Cloud, w.Engine, cfnapi.Options{}).Wait()
		must(t, w.Cloud.Enforce(provider.RolePolicy))
		test(account{t, w})
		for _, call := range w.Cloud.Calls() {
			if action := call.Service + ":" + call.Operation; (call.Caller == operator || call.Caller == successor) && !strings.Contains(permissions, action) {
				t.Fatalf("the manual's policy lacks %s", action)
			}
		}
	})
}

func (a account) tryToPlan(options Options) (*Plan, error) {
	cfg := a.Cloud.Config(operator)
	found, err := installs.Read(a.Context(), cfg, cfg.Region)
	must(a.T, err)
	options.id = "1a2b3c4d"
	if options.Settle == 0 {
		options.Settle = 15 * time.Second
	}
	return NewPlan(a.Context(), cfg, found, options)
}

func (a account) plan(options Options) *Plan {
	a.Helper()
	plan, err := a.tryToPlan(options)
	must(a.T, err)
	return plan
}

// run runs to the end, which must leave the account as it was.
func (a account) run(options Options) *Report {
	a.Helper()
	report, err := a.runIn(a.Context(), options)
	must(a.T, err)
	return report
}

func (a account) runIn(ctx context.Context, options Options) (*Report, error) {
	a.Helper()
	before := a.contents()
	report, err := a.plan(options).Run(ctx)
	a.wantContents(before)
	if report != nil {
		text, _ := json.Marshal(report)
		if strings.Contains(string(text), a.Cloud.Account) || strings.Contains(string(text), "arn:") || len(report.Removal.Left) > 0 {
			a.Errorf("the report names the account, or a stack that is left: %s", text)
		}
	}
	return report, err
}

// contents is every stack, principal, attachment, policy and permission set.
func (a account) contents() (all []string) {
	for _, stack := range a.Engine.Stacks() {
		all = append(all, stack.Name+" "+stack.Status)
	}
	for _, p := range a.Cloud.IAM.Principals() {
		all = append(all, p.ARN+" "+strings.Join(p.Policies, " "))
	}
	for _, policy := range a.Cloud.IAM.Policies() {
		all = append(all, policy.ARN)
	}
	for _, set := range a.Cloud.SSO.PermissionSets() {
		all = append(all, set.Name)
	}
	return all
}

func (a account) wantContents(want []string) {
	a.Helper()
	if diff := cmp.Diff(want, a.contents()); diff != "" {
		a.Errorf("the account has changed (-before +after):\n%s", diff)
	}
}

func (a account) wantAllPassed(report *Report, count int) {
	a.Helper()
	if report.Count(Passed) != count || len(report.Stories) != count {
		a.Errorf("want %d stories, all passed; got %+v", count, report.Stories)
	}
}

func (a account) failing(operation string, fault awssim.Fault) {
	a.Cloud.Intercept(func(call awssim.Call) awssim.Fault {
		if call.Operation == operation {
			return fault
		}
		return awssim.Fault{}
	})
}

func answerTo(report *Report, q *question) string {
	for _, o := range report.Observations {
		if o.Name == q.name {
			return o.Answer
		}
	}
	return ""
}
