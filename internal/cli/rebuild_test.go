package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/policylatch/policylatch/internal/cli/command"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
	"github.com/policylatch/policylatch/internal/store/table"
)

// story is an account in virtual time, with the roles app and other.
type story struct {
	*world.World
	t *testing.T
}

func tell(t *testing.T, steps func(s story)) {
	synctest.Test(t, func(t *testing.T) {
		s := story{world.New(world.Options{}), t}
		defer s.Close()
		s.makeRole("app")
		s.makeRole("other")
		steps(s)
	})
}

func (s story) must(errs ...error) {
	s.t.Helper()
	if err := errors.Join(errs...); err != nil {
		s.t.Fatal(err)
	}
}

func (s story) makeRole(name string) {
	_, err := s.Cloud.IAM.Create(awssim.Principal{Kind: awssim.Role, Name: name})
	s.must(err)
	time.Sleep(2 * time.Minute)
}

// deploy gives a stack one resource. The properties of any type but RolePolicyAttachment begin with its name.
func (s story) deploy(stack, properties string, options ...stacksim.Options) {
	s.t.Helper()
	kind, rest, other := strings.Cut(properties, "; ")
	if !other {
		kind, rest = "RolePolicyAttachment", "RoleName: app, "+properties
	}
	options = append(options, stacksim.Options{})
	result, err := s.Deploy(stack, fmt.Sprintf("Resources: {A: {Type: 'Custom::%s', Properties: {ServiceToken: x, %s}}}", kind, rest), nil, options[0])
	if s.must(err); result.OK() == options[0].FailAtEnd {
		s.t.Fatal(result)
	}
	time.Sleep(2 * time.Minute)
}

func (s story) delete(stacks ...string) {
	s.t.Helper()
	for _, stack := range stacks {
		if result, err := s.Delete(stack); err != nil || !result.OK() {
			s.t.Fatalf("%v\n%s", err, result)
		}
		time.Sleep(2 * time.Minute)
	}
}

func (s story) backUp() []table.Item {
	out, err := s.Cloud.DynamoDB.Client().Scan(s.t.Context(), &dynamodb.ScanInput{TableName: aws.String(world.Table), ConsistentRead: aws.Bool(true)})
	s.must(err)
	return out.Items
}

func (s story) restore(items []table.Item) {
	s.Cloud.DynamoDB.DeleteTable(world.Table)
	s.Cloud.DynamoDB.CreateTable(world.Table)
	for _, item := range items {
		_, err := s.Cloud.DynamoDB.Client().PutItem(s.t.Context(), &dynamodb.PutItemInput{TableName: aws.String(world.Table), Item: item})
		s.must(err)
	}
}

// run wants each of the texts in the output, and drift left over or not.
func (s story) run(line string, leavesDrift bool, texts ...string) {
	s.t.Helper()
	r := runIn(s.World, line)
	if r.err != nil && !errors.Is(r.err, command.Findings) || (r.err != nil) != leavesDrift ||
		slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(r.stdout, text) }) {
		s.t.Fatalf("%s: want %q, got %v\n%s%s", line, texts, r.err, r.stdout, r.stderr)
	}
	time.Sleep(2 * time.Minute)
}

// unchanged fails if any attachment or boundary changes during the steps.
func (s story) unchanged(steps func()) {
	watching := true
	s.Cloud.Observe(func(change awssim.Change) {
		if watching {
			s.t.Errorf("changed: %+v", change)
		}
	})
	steps()
	watching = false
}

func (s story) wantAttached(role string, names ...string) {
	s.t.Helper()
	var got []string
	for _, arn := range s.Cloud.IAM.Attached(awssim.Role, role) {
		got = append(got, strings.TrimPrefix(arn, managed))
	}
	if !slices.Equal(got, names) {
		s.t.Errorf("%s has %v, want %v", role, got, names)
	}
}

func TestRebuiltClaimsBehaveAsTheirResourcesSay(t *testing.T) {
	tell(t, func(s story) {
		s.deploy("keep", "PolicyArn: ReadOnlyAccess")
		s.deploy("adopt", "PolicyArn: SecurityAudit, IfAlreadyAttached: Adopt")
		s.deploy("twin", "PolicyArn: SecurityAudit, IfAlreadyAttached: Adopt")
		s.deploy("fail", "PolicyArn: IAMFullAccess, IfAlreadyAttached: Fail")
		s.deploy("empty", "PolicyArns: []")
		s.deploy("nobody", "PolicyAttachment; PolicyArn: IAMFullAccess, Roles: []")
		s.deploy("fence", "PermissionsBoundaryAttachment; RoleName: app, PolicyArn: PowerUserAccess")
		s.restore(nil)
		s.unchanged(func() {
			s.run("repair --yes", false, "7 done.")
			s.run("drift", false, "No drift in 6 claims on 1 target.")
			s.delete("twin", "keep", "fail", "empty", "nobody", "fence")
		})
		s.delete("adopt")
		s.wantAttached("app", "IAMFullAccess", "ReadOnlyAccess")
		s.run("status", false, "No target has a claim.")
		if strings.Contains(s.Logs(), "UnknownId") {
			s.t.Errorf("a Delete named an id that was not rebuilt:\n%s", s.Logs())
		}
	})
}

func TestARollbackReturnsToARebuiltVersion(t *testing.T) {
	tell(t, func(s story) {
		s.must(s.Cloud.IAM.Attach("person", awssim.Role, "app", managed+"SecurityAudit"))
		s.deploy("s", "PolicyArn: ReadOnlyAccess, ServiceTimeout: 900")
		s.restore(nil)
		s.run("repair --yes", false)
		s.deploy("s", "PolicyArn: ReadOnlyAccess, Exclusive: true", stacksim.Options{FailAtEnd: true})
		s.wantAttached("app", "ReadOnlyAccess", "SecurityAudit")
		s.run("drift", false)
	})
}

func TestARestoredTableCatchesUp(t *testing.T) {
	tell(t, func(s story) {
		s.must(s.Cloud.IAM.Attach("person", awssim.Role, "app", managed+"SecurityAudit"))
		s.deploy("replaced", "PolicyArn: ReadOnlyAccess")
		s.deploy("amended", "PolicyArn: SecurityAudit, IfAlreadyAttached: Adopt")
		s.deploy("touched", "PolicyArn: AWSSupportAccess")
		s.deploy("deleted", "PolicyArn: IAMFullAccess")
		backup := s.backUp()
		s.deploy("replaced", "PolicyArns: [ReadOnlyAccess, IAMReadOnlyAccess]")
		s.deploy("amended", "PolicyArn: SecurityAudit")
		s.deploy("touched", "PolicyArn: AWSSupportAccess, Trigger: again")
		s.delete("deleted")
		s.restore(backup)

		s.unchanged(func() {
			s.run("drift", true, "4 findings", "lacks its claim", "an older version")
			// The orphan's policy is also its replacement's, which the table does not know yet.
			s.run("release --detach --yes replaced/A", true, "may lack a claim")
			s.run("repair --yes", true, "2 done, 2 skipped.")
			s.run("release --detach --yes replaced/A deleted/A", false)
			s.run("drift", false, "No drift in 3 claims")
			s.delete("amended")
		})
		// The backup knew that we attached the one policy. Of the other, nobody knows.
		s.delete("replaced", "touched")
		s.wantAttached("app", "IAMReadOnlyAccess", "SecurityAudit")
	})
}

func TestARebuildGrantsNothingToANamesake(t *testing.T) {
	tell(t, func(s story) {
		s.deploy("s", "PolicyAttachment; PolicyArn: AdministratorAccess, Roles: [app, other]")
		s.restore(nil)
		s.must(s.Cloud.IAM.Detach("person", awssim.Role, "other", managed+"AdministratorAccess"), s.Cloud.IAM.Delete("person", awssim.Role, "other"))
		s.run("drift", true, "lost", "gone")
		s.makeRole("other")
		s.unchanged(func() {
			s.run("repair --yes", true, "1 done, 1 skipped.", "made anew")
			s.run("repair --yes", true, "1 skipped.")
		})
	})
}

func TestARebuildSaysThatAPolicyIsStillMissing(t *testing.T) {
	tell(t, func(s story) {
		s.deploy("s", "PolicyArn: ReadOnlyAccess")
		s.restore(nil)
		s.must(s.Cloud.IAM.Detach("person", awssim.Role, "app", managed+"ReadOnlyAccess"))
		s.run("repair --yes", true, "claimed, and not attached")
		s.run("repair --yes", false)
		s.wantAttached("app", "ReadOnlyAccess")
		s.delete("s")
		s.wantAttached("app")
	})
}

func TestAnInterruptedRebuildIsFinishedByTheNext(t *testing.T) {
	tell(t, func(s story) {
		s.deploy("s", "PolicyAttachment; PolicyArn: ReadOnlyAccess, Roles: [app, other], IfAlreadyAttached: Adopt")
		s.restore(nil)
		s.run("repair --yes role/app", false, "1 done.")
		s.run("drift", true, "role/other\n  lost", "1 finding")
		s.run("repair --yes", false, "1 done.")
		s.delete("s")
		s.wantAttached("app")
		s.wantAttached("other")
	})
}

func TestARebuildGivesWayToADeploy(t *testing.T) {
	tell(t, func(s story) {
		s.deploy("s", "PolicyArn: ReadOnlyAccess")
		s.restore(nil)
		question, answer := io.Pipe()
		go func() {
			time.Sleep(time.Minute)
			s.deploy("s", "PolicyArn: SecurityAudit")
			_, _ = io.WriteString(answer, "y\n")
		}()
		if r := runIn(s.World, "repair", question); r.err == nil || !strings.Contains(r.stdout, "deployed since the plan was made") {
			s.t.Errorf("got %v\n%s", r.err, r.stdout)
		}
		s.run("drift", false, "No drift in 1 claim")
	})
}

// The manual's way to move a resource.
func TestAMoveToAnotherStackLeavesNoGap(t *testing.T) {
	for _, properties := range []string{
		"PolicyArn: ReadOnlyAccess", "PolicyArn: ReadOnlyAccess, Exclusive: true", "PolicyArn: ReadOnlyAccess, IfAlreadyAttached: Fail",
		"PermissionsBoundaryAttachment; RoleName: app, PolicyArn: PowerUserAccess", "ForceDetach; RoleName: other",
	} {
		tell(t, func(s story) {
			s.must(s.Cloud.IAM.SetTags(awssim.Role, "other", map[string]string{"policylatch:force-detach": "true"}),
				s.Cloud.IAM.Attach("person", awssim.Role, "other", managed+"SecurityAudit"))
			s.deploy("old", properties)
			s.unchanged(func() {
				s.deploy("new", properties)
				s.delete("old")
			})
			s.delete("new")
			if role, _ := s.Cloud.IAM.Get(awssim.Role, "app"); len(role.Policies) > 0 || role.Boundary != "" {
				t.Errorf("%s: left %+v", properties, role)
			}
		})
	}
}

func TestARebuildGrowsWithTheClaims(t *testing.T) {
	calls := func(roles int) (n int) {
		tell(t, func(s story) {
			var names []string
			for i := range roles {
				names = append(names, fmt.Sprint("r", i))
				_, err := s.Cloud.IAM.Create(awssim.Principal{Kind: awssim.Role, Name: names[i]})
				s.must(err)
			}
			s.deploy("s", "PolicyAttachment; PolicyArn: ReadOnlyAccess, Roles: ["+strings.Join(names, ", ")+"]")
			s.restore(nil)
			r := runIn(s.World, "repair --yes")
			s.must(r.err)
			n = len(r.calls)
			t.Logf("%d claims: %d calls in %s, simulated", roles, n, r.took.Round(time.Second))
		})
		return n
	}
	if small, large := calls(10), calls(50); large > 5*small {
		t.Errorf("five times the claims took %d calls, against %d", large, small)
	}
}
