package selftest

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

// moments fall in each phase of a run of someStories: before and in the shared stack's
// creation, and in the stories' creations, checks, updates, rollbacks and deletes.
var (
	moments     = []time.Duration{0, 500 * time.Millisecond, 3 * time.Second, 5 * time.Second, 8 * time.Second, 15 * time.Second, 25 * time.Second}
	someStories = Options{Stories: []string{"twin", "rollback", "failed-creation", "role-deletion"}}
)

func TestAnInterruptedRunCleansUp(t *testing.T) {
	t.Parallel()
	for _, moment := range moments {
		t.Run(moment.String(), func(t *testing.T) {
			simulate(t, appLists, world.Options{}, func(a account) {
				ctx, cancel := context.WithTimeout(a.Context(), moment)
				defer cancel()
				report, err := a.runIn(ctx, someStories)
				if !errors.Is(err, context.DeadlineExceeded) || report != nil && (report.Count(NotFinished) == 0 || report.Count(Failed) > 0) {
					a.Errorf("got %+v, %v", report, err)
				}
			})
		})
	}
}

func (a account) findLeftovers() *Leftovers {
	a.Helper()
	found, err := FindLeftovers(a.Context(), a.Cloud.Config(successor), []string{a.Cloud.Region}, Options{})
	must(a.T, err)
	return found
}

func TestCleanUpFindsWhatAKilledRunLeftAndNothingElse(t *testing.T) {
	t.Parallel()
	for _, moment := range moments[1:] {
		t.Run(moment.String(), func(t *testing.T) {
			simulate(t, appLists, world.Options{}, func(a account) {
				for name, body := range map[string]string{
					prefix + "0123abcd-lookalike": `{"Resources": {"A": {"Type": "AWS::SNS::Topic"}}}`,
					"copied":                      resources{"A": {Type: "AWS::SNS::Topic"}}.template(),
				} {
					_, err := cloudformation.NewFromConfig(a.Cloud.Config("person")).CreateStack(a.Context(), &cloudformation.CreateStackInput{StackName: &name, TemplateBody: aws.String(body)})
					must(a.T, err)
				}
				time.Sleep(time.Minute)
				before, plan, death := a.contents(), a.plan(someStories), time.Now().Add(moment)
				// No call has any effect from that moment on, as if the process had ended.
				a.Cloud.Intercept(func(call awssim.Call) (fault awssim.Fault) {
					if call.Caller == operator && call.Time.After(death) {
						fault.Code = "Killed"
					}
					return fault
				})
				_, _ = plan.Run(a.Context())

				found := a.findLeftovers()
				if removal := found.cleanUp(a.Context()); len(found.Stacks) == 0 || len(removal.Left)+len(removal.Skipped) > 0 {
					a.Errorf("found %+v, and got %+v", found.Stacks, removal)
				}
				a.wantContents(before)
				if again := a.findLeftovers(); len(again.Stacks) > 0 {
					a.Errorf("a second look found %+v", again.Stacks)
				}
			})
		})
	}
}

func TestADeniedCallStopsTheRunAndLeavesNothing(t *testing.T) {
	t.Parallel()
	for _, operation := range []string{"DeleteStack", "DescribeStackEvents", "CreateStack", "UpdateStack", "ListAttachedRolePolicies"} {
		t.Run(operation, func(t *testing.T) {
			simulate(t, trialLists, world.Options{}, func(a account) {
				a.Cloud.Intercept(func(call awssim.Call) (fault awssim.Fault) {
					if call.Caller == operator && call.Operation == operation {
						fault.Code = "AccessDenied"
					}
					return fault
				})
				report, err := a.runIn(a.Context(), Options{Stories: []string{"rename"}})
				if err == nil || !strings.Contains(err.Error(), operation) || report != nil && report.Count(NotFinished) != 1 {
					a.Errorf("got %+v, %v", report, err)
				}
			})
		})
	}
}

func TestTargetsThatCannotBeMadeAreOneError(t *testing.T) {
	simulate(t, trialLists, world.Options{}, func(a account) {
		report, err := a.runIn(a.Context(), Options{RoleBoundary: "arn:aws:iam::123456789012:policy/Missing"})
		if report != nil || err == nil || !strings.Contains(err.Error(), "the roles to test on could not be made: their stack ended in ROLLBACK_COMPLETE (Target") {
			a.Errorf("got %+v, %v", report, err)
		}
	})
}

func TestItsOwnPoliciesGoEvenIfTheFunctionLeaksThem(t *testing.T) {
	simulate(t, appLists, mutated(stacksim.Delete, func(i invocation) { i.answer("SUCCESS") }), func(a account) {
		if report := a.run(Options{Stories: []string{"ten-at-once", "teardown"}, Settle: time.Second}); report.Count(Failed) != 2 {
			a.Errorf("got %+v", report.Stories)
		}
	})
}

// An account's own automation may put a policy on every new role.
func TestAnotherToolsPolicyOnItsRoleFailsNothing(t *testing.T) {
	simulate(t, trialLists, world.Options{}, func(a account) {
		a.Cloud.Observe(func(change awssim.Change) {
			if change.Boundary && change.Added {
				_ = a.Cloud.IAM.Attach("automation", awssim.Role, change.Target, "arn:aws:iam::aws:policy/AmazonSSMManagedInstanceCore")
			}
		})
		a.wantAllPassed(a.run(Options{Stories: []string{"attach", "teardown", "role-deletion"}}), 3)
	})
}

func TestAStackThatCannotBeDeletedIsReported(t *testing.T) {
	simulate(t, trialLists, world.Options{}, func(a account) {
		before := a.contents()
		a.failing("DetachRolePolicy", awssim.Fault{Code: "AccessDenied"})
		report, err := a.plan(Options{Stories: []string{"attach"}}).Run(a.Context())
		must(a.T, err)
		if left := report.Removal.Left; report.Count(Failed) != 1 || len(left) != 1 || !strings.HasSuffix(left[0].Stack, sharedRoles) || !strings.Contains(left[0].Reason, "AccessDenied") {
			a.Errorf("got %+v", report)
		}
		a.Cloud.Intercept(nil)
		a.findLeftovers().cleanUp(a.Context())
		a.wantContents(before)
	})
}
