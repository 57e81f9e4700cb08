package cli

import (
	"flag"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/cfnapi"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
	"github.com/policylatch/policylatch/internal/spec/install"
)

var everyCall = flag.Bool("every-call", false, "fail every call of each subcommand, not only the first of each operation")

// troubled is an installed account in which each subcommand's examples have something
// to do. With restored, its table also lacks the claims of the late stacks, which want
// the very policies and assignment that repair and release would otherwise detach.
func troubled(t *testing.T, restored bool) story {
	provider, err := install.Evaluate(install.Site{}, map[string]string{
		"AllowedPolicies": "*", "AllowedTargets": "*", "AllowedBoundaries": "*", "AllowedRemovals": "*", "AllowedAssignments": "*", "IdentityCenterRegion": "us-east-1",
	})
	if err != nil {
		t.Fatal(err)
	}
	s := story{world.New(world.Options{Environment: provider.Environment}), t}
	t.Cleanup(s.Close)
	t.Cleanup(cfnapi.Serve(s.Cloud, s.Engine, cfnapi.Options{}).Wait)
	s.Cloud.EnableRegion("eu-west-1", awssim.OtherRegion{})
	s.makeRole("app")
	s.makeRole("ecsTaskRole")
	_, err = s.Cloud.SSO.CreatePermissionSet("Developers")
	s.must(err, s.Cloud.SSO.Assign("Developers", "111111111111"), s.Cloud.SSO.Attach("person", "Developers", managed+"SecurityAudit"))
	payments := s.Cloud.Org.AddAccount("payments", "Root/Prod")
	to := func(group string, members ...string) awssim.Assignment {
		return awssim.Assignment{Set: "Developers", Account: payments, Kind: awssim.Group, Principal: s.Cloud.Directory.AddGroup(group, members...)}
	}
	sre, devs, vendor := to("okta-sre", s.Cloud.Directory.AddUser("ana")), to("devs"), to("vendor")
	s.must(s.Cloud.SSO.AddAssignment("person", sre))
	s.deploy("list", "PolicyArn: ReadOnlyAccess, Exclusive: true")
	s.deploy("set", "PermissionSetPolicyAttachment; PermissionSetName: Developers, PolicyArn: ReadOnlyAccess")
	const rule = "PermissionSetAssignment; PermissionSets: [Developers], Accounts: [payments], Groups: "
	s.deploy("rule", rule+"[okta-sre, devs], Exclusive: true")
	const queue = "Type: 'Custom::RolePolicyAttachment', Properties: {ServiceToken: x, RoleName: ecsTaskRole, PolicyArn: AmazonSQSFullAccess}"
	_, err = s.Deploy("old-app", "Resources: {Queue: {DeletionPolicy: Retain, "+queue+"}}", nil, stacksim.Options{})
	s.must(err)
	s.delete("old-app")
	_, err = cloudformation.NewFromConfig(s.Cloud.Config("person")).CreateStack(t.Context(), &cloudformation.CreateStackInput{
		StackName: aws.String("policylatch-selftest-0123abcd-attach"),
		TemplateBody: aws.String("{Resources: {H: {Type: 'AWS::CloudFormation::WaitConditionHandle'}}, " +
			"Description: 'Made by policylatch selftest, which also deletes it. If it is left, run policylatch selftest --clean-up.'}"),
	})
	s.must(err)
	if restored {
		backup := s.backUp()
		_, err = s.Deploy("late", "Resources: {Queue: {"+queue+"}, Admin: {Type: 'Custom::RolePolicyAttachment', "+
			"Properties: {ServiceToken: x, RoleName: app, PolicyArn: AdministratorAccess}}}", nil, stacksim.Options{})
		s.must(err)
		s.deploy("late-rule", rule+"[vendor]")
		s.restore(backup)
	} else {
		s.must(s.Cloud.IAM.Attach("person", awssim.Role, "app", managed+"AdministratorAccess"), s.Cloud.SSO.AddAssignment("person", vendor))
	}
	s.must(s.Cloud.IAM.Detach("person", awssim.Role, "app", managed+"ReadOnlyAccess"), s.Cloud.SSO.RemoveAssignment("person", devs))
	time.Sleep(2 * time.Minute)
	return s
}

// trial is what one run did.
type trial struct {
	ran
	// removed is what it took from the account's own targets.
	removed []string
	// made says that it made a call with the failure's key. How often it polls may differ from run to run.
	changed, made bool
}

var (
	varying = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z|[0-9a-f]{8,}(-[0-9a-f]{4,})*`)
	reading = regexp.MustCompile(`^(Get|List|Describe|Scan|Query|TransactGet)`)
)

func callKey(call awssim.Call) string {
	return call.Service + ":" + call.Operation + " " + varying.ReplaceAllString(call.Resource, "")
}

// try runs a command in which one call fails, and so do its repeats.
func (s story) try(line string, f failure) (result trial) {
	var (
		mu      sync.Mutex
		seen    int
		running = true
	)
	s.Cloud.Intercept(func(call awssim.Call) awssim.Fault {
		mu.Lock()
		defer mu.Unlock()
		if call.Caller == operator && callKey(call) == f.key {
			if seen++; seen >= f.nth {
				return f.fault
			}
		}
		return awssim.Fault{}
	})
	s.Cloud.Observe(func(c awssim.Change) {
		mu.Lock()
		defer mu.Unlock()
		// Taking back its own attach of the missing policy removes nothing that was there.
		if running && !c.Added && c.Caller == operator && c.Policy != managed+"ReadOnlyAccess" && !strings.Contains(c.Target, "selftest") {
			result.removed = append(result.removed, c.Target+" "+c.Policy)
		}
	})
	s.Cloud.SSO.ObserveAssignments(func(c awssim.AssignmentChange) {
		mu.Lock()
		defer mu.Unlock()
		if running && !c.Added && c.Caller == operator {
			result.removed = append(result.removed, "the assignment of "+c.Principal)
		}
	})
	r := runIn(s.World, line, strings.NewReader("y\n"))
	mu.Lock()
	defer mu.Unlock()
	running, result.ran, result.made = false, r, seen > 0
	result.calls = slices.DeleteFunc(r.calls, func(call awssim.Call) bool { return call.Caller != operator })
	result.stdout = varying.ReplaceAllString(r.stdout, "")
	result.changed = slices.ContainsFunc(result.calls, func(call awssim.Call) bool { return !reading.MatchString(call.Operation) })
	return result
}

// The command lines are the subcommands' own examples, so a new subcommand is
// covered as soon as it is added. Its examples must work in the troubled account.
func TestAFailedCallNeverPassesForAFullResult(t *testing.T) {
	for _, cmd := range newRoot().Commands() {
		if cmd.Example == "" {
			t.Errorf("%s has no example", cmd.Name())
		}
		t.Run(cmd.Name(), func(t *testing.T) {
			t.Parallel()
			tried, triedRestored := map[string]bool{}, map[string]bool{}
			for example := range strings.Lines(strings.ReplaceAll(cmd.Example, "\\\n", "")) {
				line, _, _ := strings.Cut(strings.ReplaceAll(strings.TrimPrefix(strings.TrimSpace(example), "policylatch "), "'", ""), " > ")
				// A lost claim matters to the commands that could act on its absence.
				if failEachCall(t, line, false, tried) && tried["Scan"] {
					failEachCall(t, line, true, triedRestored)
				}
			}
		})
	}
}

// failure is a fault in the nth call with a key.
type failure struct {
	key, name string
	nth       int
	fault     awssim.Fault
}

// failures lists those to try. Without -every-call it passes over the operations
// that have been tried, but for the reads of each stack before a plan.
func failures(calls []awssim.Call, restored bool, tried map[string]bool) (all []failure) {
	counts := map[string]int{}
	for _, call := range calls {
		key := callKey(call)
		counts[key]++
		ofAStack := restored && call.Service == "cloudformation" && counts[key] == 1
		if !*everyCall && tried[call.Operation] && !ofAStack {
			continue
		}
		tried[call.Operation] = true
		all = append(all, failure{key, "denied", counts[key], awssim.Fault{Code: "AccessDeniedException"}})
		if !restored || *everyCall {
			all = append(all, failure{key, "unanswered", counts[key], awssim.Fault{Hang: true}})
		}
	}
	return all
}

// failEachCall reports whether the command changes anything.
func failEachCall(t *testing.T, line string, restored bool, tried map[string]bool) (changes bool) {
	var full trial
	synctest.Test(t, func(t *testing.T) { full = troubled(t, restored).try(line, failure{}) })
	if len(full.calls) > 0 && full.code() == 1 {
		t.Fatalf("%s fails with no fault: %v\n%s%s", line, full.err, full.stdout, full.stderr)
	}
	all := failures(full.calls, restored, tried)
	t.Logf("%s: %d calls, %d faults", line, len(full.calls), len(all))
	var shares sync.WaitGroup
	for left := range slices.Chunk(all, max(100, len(all)/runtime.GOMAXPROCS(0)+1)) {
		shares.Go(func() {
			for len(left) > 0 && !t.Failed() {
				// An account serves until a run has changed it.
				synctest.Test(t, func(t *testing.T) {
					s := troubled(t, restored)
					for changed := false; !changed && len(left) > 0; left = left[1:] {
						got := s.try(line, left[0])
						got.compare(t, full, fmt.Sprintf("%s, with call %d of %s %s,", line, left[0].nth, left[0].key, left[0].name))
						changed = got.changed
					}
				})
			}
		})
	}
	shares.Wait()
	return full.changed
}

func (got trial) compare(t *testing.T, full trial, run string) {
	if !got.made {
		t.Errorf("%s made no such call", run)
	}
	if got.code() != 1 && (got.code() != full.code() || got.stdout != full.stdout) {
		t.Errorf("%s exits %d after\n%s\nand in full, %d after\n%s", run, got.code(), got.stdout, full.code(), full.stdout)
	}
	for _, removal := range got.removed {
		if !slices.Contains(full.removed, removal) {
			t.Errorf("%s detached %s", run, removal)
		}
	}
}
