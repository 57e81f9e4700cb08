package selftest

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

func TestAGoodInstallPassesAndNothingElseIsTouched(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		lists   map[string]string
		sets    bool
		stories int
	}{"AWSDenyAll": {trialLists, false, 10}, "its own policies": {appLists, false, 10}, "permission sets": {wideLists, true, 19}} {
		t.Run(name, func(t *testing.T) {
			simulate(t, c.lists, world.Options{}, func(a account) {
				_, err := a.Cloud.IAM.Create(awssim.Principal{Kind: awssim.Role, Name: "bystander", Path: "/app/"})
				must(a.T, err)
				must(a.T, a.Cloud.IAM.Attach("person", awssim.Role, "bystander", "arn:aws:iam::aws:policy/AWSDenyAll"))
				a.Cloud.Observe(func(change awssim.Change) {
					if !strings.Contains(change.Target, prefix) && change.Kind == awssim.Role ||
						!strings.Contains(change.Policy, prefix) && !strings.HasSuffix(change.Policy, "/AWSDenyAll") {
						a.Errorf("not its own target, or a policy that may allow something: %+v", change)
					}
				})
				began := time.Now()
				report := a.run(Options{PermissionSets: c.sets})
				a.wantAllPassed(report, c.stories)
				a.Logf("%s of simulated time, %d calls", time.Since(began), len(a.Cloud.Calls()))
				if report.Staleness.StaleReads != 0 || report.Staleness.Reads == 0 || len(report.Removal.Skipped) > 0 {
					a.Errorf("got %+v and %+v", report.Staleness, report.Removal)
				}
			})
		})
	}
}

func TestWhatItDeploysGrantsNothing(t *testing.T) {
	var mu sync.Mutex
	seen := map[string]int{}
	inspect := func(r stacksim.Resource) {
		mu.Lock()
		defer mu.Unlock()
		seen[r.Type]++
		text := fmt.Sprint(r.Properties)
		if strings.Contains(text, "Effect:Allow") || r.Type == roleType && !strings.Contains(text, "PermissionsBoundary:arn:aws:iam::aws:policy/AWSDenyAll") {
			t.Errorf("%s has %s", r.LogicalID, text)
		}
	}
	simulate(t, wideLists, world.Options{Stacks: stacksim.Config{BeforeChange: inspect}}, func(a account) {
		a.run(Options{PermissionSets: true, Stories: []string{"attach", "teardown", "role-deletion", "set-update"}})
		if seen[roleType] != 3 || seen["AWS::IAM::ManagedPolicy"] != 10 || seen[setType] == 0 || seen["AWS::SSO::Assignment"] != 0 {
			a.Errorf("it deployed %v", seen)
		}
	})
}

func TestEachSwitchIsReportedInEachPosition(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		story    string
		question *question
		want     string
		config   stacksim.Config
	}{
		{"rollback", rollbackForm, "delete-new-id", stacksim.Config{ReplacementRollback: stacksim.DeleteNewID}},
		{"rollback", rollbackForm, "update-old-id", stacksim.Config{ReplacementRollback: stacksim.UpdateNamingOldID}},
		{"rollback", rollbackForm, "update-new-id", stacksim.Config{ReplacementRollback: stacksim.UpdateNamingNewID}},
		{"no-rollback", replacementWithoutRollback, "allowed", stacksim.Config{}},
		{"no-rollback", replacementWithoutRollback, "refused", stacksim.Config{RefuseReplacementWithoutRollback: true}},
		{"no-rollback", replacementWithoutRollback, "refused", stacksim.Config{RefuseReplacementWithoutRollback: true, UpdateBackWithoutRollback: true}},
		{"role-deletion", roleDeletion, "refused", stacksim.Config{}},
		{"role-deletion", roleDeletion, "deleted", stacksim.Config{RoleDeleteDetachesAll: true}},
		{"set-update", setUpdate, "kept", stacksim.Config{}},
		{"set-update", setUpdate, "stripped", stacksim.Config{SetUpdateStripsAll: true}},
	} {
		t.Run(c.question.name+" "+c.want, func(t *testing.T) {
			simulate(t, wideLists, world.Options{Stacks: c.config}, func(a account) {
				report := a.run(Options{Stories: []string{c.story}, PermissionSets: c.question == setUpdate})
				a.wantAllPassed(report, 1)
				for _, q := range questions {
					want := map[bool]string{true: c.want, false: NotObserved}[q == c.question]
					if got := answerTo(report, q); got != want {
						a.Errorf("%s: got %s, want %s", q.name, got, want)
					}
				}
				if c.question.meanings[c.want] == "" {
					a.Errorf("%s is not explained", c.want)
				}
			})
		})
	}
}

func TestAnUnrulyAWSFailsNoStoryAndItsStalenessIsReported(t *testing.T) {
	t.Parallel()
	for seed, staleFor := range []time.Duration{10 * time.Second, staleBound} {
		t.Run(staleFor.String(), func(t *testing.T) {
			options := world.Options{Seed: uint64(seed + 1), Cloud: awssim.Options{Behaviour: awssim.Behaviour{
				StaleFor: staleFor, NotFoundFor: 4 * time.Second, PageSize: 4, ShortPages: true, Throttle: 0.05, IAMRateLimit: true, Duplicates: 0.1,
			}}}
			simulate(t, appLists, options, func(a account) {
				report := a.run(Options{})
				a.wantAllPassed(report, 10)
				if s := report.Staleness; s.StaleReads == 0 || s.LongestSeconds < 1 || s.LongestSeconds > staleFor.Seconds() {
					a.Errorf("reads were up to %s old, and it reports %+v", staleFor, s)
				}
			})
		})
	}
}

func TestALostReplyIsNoError(t *testing.T) {
	simulate(t, trialLists, world.Options{}, func(a account) {
		var lost sync.Map
		a.Cloud.Intercept(func(call awssim.Call) awssim.Fault {
			_, before := lost.LoadOrStore(call.Operation+call.Resource, true)
			return awssim.Fault{LoseReply: call.Caller == operator && !before}
		})
		a.wantAllPassed(a.run(Options{Stories: []string{"rename", "failed-creation"}}), 2)
	})
}

func TestIdentityCenterInAnotherRegionAndNoRoleAllowed(t *testing.T) {
	lists := map[string]string{"AllowedPolicies": "arn:*:iam::aws:policy/AWSDenyAll", "AllowedTargets": "arn:*:sso:::permissionSet/*", "IdentityCenterRegion": "eu-west-1"}
	simulate(t, lists, world.Options{Cloud: awssim.Options{SSORegion: "eu-west-1"}}, func(a account) {
		plan := a.plan(Options{PermissionSets: true, Stories: []string{"attach", "teardown", "set-update"}})
		report, err := plan.Run(a.Context())
		must(a.T, err)
		if report.Count(Passed) != 2 || report.Stories[1].Result != NotRun || !strings.Contains(strings.Join(report.NotTested, ","), "roles") {
			a.Errorf("got %+v", report)
		}
		for _, stack := range plan.stacks {
			holdsASet := strings.HasSuffix(stack.name, sharedSets) || strings.HasSuffix(stack.name, holder)
			if region := stack.client.Options().Region; holdsASet != (region == "eu-west-1") {
				a.Errorf("%s was deployed in %s", stack.name, region)
			}
		}
	})
}

func TestRedaction(t *testing.T) {
	for text, want := range map[string]string{
		"User: arn:aws:sts::123456789012:assumed-role/Admin/ann@example.com is not authorized.": "User: <arn> is not authorized.",
		"missing in account 123456789012 (request 01234567-89ab-cdef-0123-456789abcdef)":        "missing in account <account> (request <id>)",
		"PUT https://bucket.s3.amazonaws.com/x?Signature=abc failed":                            "PUT <url> failed",
		"bucket-123456789012 of ann@example.com, ssoins-0123456789abcdef, AKIAIOSFODNN7EXAMPLE": "bucket-<account> of <address>, <id>, <id>",
		"Encoded authorization failure message: " + strings.Repeat("aB_-", 50):                  "Encoded authorization failure message: <token>",
		"AWSDenyAll was not attached (LimitExceeded)":                                           "AWSDenyAll was not attached (LimitExceeded)",
	} {
		if got := redact(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAnAllowedPolicyServesWhereNoHarmlessOneIsAllowed(t *testing.T) {
	const queues = "arn:aws:iam::aws:policy/AmazonSQSReadOnlyAccess"
	simulate(t, map[string]string{"AllowedPolicies": queues, "AllowedTargets": "arn:*:iam::*:role/app/*"}, world.Options{}, func(a account) {
		if _, err := a.tryToPlan(Options{}); err == nil || !strings.HasSuffix(err.Error(), "--policy "+queues) {
			a.Errorf("got %v", err)
		}
		a.wantAllPassed(a.run(Options{Policies: []string{queues}, Settle: time.Second}), 10)
	})
}
