package cli

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

// want runs a command, and wants the exit code and each of the texts in what it says.
func (s story) want(line string, code int, texts ...string) ran {
	s.t.Helper()
	r := runIn(s.World, line)
	said := fmt.Sprint(r.stdout, r.stderr, r.err)
	if r.code() != code || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(said, text) }) {
		s.t.Errorf("%s: want exit %d and %q, got exit %d\n%s", line, code, texts, r.code(), said)
	}
	return r
}

func (s story) deny(refused func(awssim.Call) bool) {
	s.Cloud.Intercept(func(call awssim.Call) (fault awssim.Fault) {
		if call.Caller == operator && refused(call) {
			fault.Code = "AccessDenied"
		}
		return fault
	})
}

func TestWithoutTheStacksNothingIsDetachedAndAPolicyIsStillPutBack(t *testing.T) {
	for _, operation := range []string{"ListStacks", "ListStackResources", "DescribeStackEvents"} {
		synctest.Test(t, func(t *testing.T) {
			s := troubled(t, true)
			s.deny(func(call awssim.Call) bool {
				return call.Operation == operation && (operation == "ListStacks" || strings.Contains(call.Resource, "late"))
			})
			s.want("drift", 1, "denied "+operation)
			s.want("release --detach --yes old-app/Queue", 1, "denied "+operation, "1 skipped")
			s.want("repair --yes", 1, "denied "+operation, "2 done")
			s.wantAttached("app", "AdministratorAccess", "ReadOnlyAccess")
			s.wantAttached("ecsTaskRole", "AmazonSQSFullAccess")
		})
	}
}

func TestABoundaryIsNotReplacedWhileALostClaimMayWantIt(t *testing.T) {
	tell(t, func(s story) {
		s.deploy("old", "PermissionsBoundaryAttachment; RoleName: app, PolicyArn: PowerUserAccess, IfAlreadyAttached: Adopt")
		s.must(s.Cloud.IAM.SetBoundary("person", awssim.Role, "app", managed+"ReadOnlyAccess"))
		s.unchanged(func() { s.want("repair --yes --claims-only", 2, "1 skipped") })
		s.want("repair --yes", 0, "1 done")
	})
}

func TestADisabledKeyIsNoEmptyInstance(t *testing.T) {
	tell(t, func(s story) {
		s.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.CustomerKey, b.KeyFault = true, awssim.KeyDisabled })
		s.want("audit", 1, "cannot use its KMS key", "Enable the key")
		s.want("import *", 1, "cannot use its KMS key", "Enable the key")
	})
}

// stackIn has a stack in another region, whose resource A wants a policy on the role app.
func (s story) stackIn(region, name string) (id string) {
	s.Cloud.EnableRegion(region, awssim.OtherRegion{Functions: map[string]map[string]string{world.Function: {"POLICYLATCH_TABLE": world.Table}}})
	id = strings.Replace(s.Cloud.Stacks.NewID(name), s.Cloud.Region, region, 1)
	r := awssim.StackResource{LogicalID: "A", PhysicalID: fmt.Sprintf("pl1-A-%024x", len(region)), Type: "Custom::RolePolicyAttachment", Status: "CREATE_COMPLETE"}
	s.Cloud.Stacks.Put(awssim.Stack{ID: id, Name: name, Status: "CREATE_COMPLETE", Resources: []awssim.StackResource{r}})
	s.Cloud.Stacks.Record(id, awssim.StackEvent{LogicalID: "A", PhysicalID: r.PhysicalID, Type: r.Type, Status: r.Status,
		Properties: `{"ServiceToken": "x", "RoleName": "app", "PolicyArn": "ReadOnlyAccess"}`})
	return id
}

func TestARegionThatAServiceControlPolicyCloses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := troubled(t, false)
		s.Cloud.CloseRegionsExcept("us-east-1")
		lines := []string{"drift", "repair --yes", "import *", "doctor"}
		for _, line := range []string{"release --detach --yes old-app/Queue", "repair --yes", "drift", "import *"} {
			s.want(line, 0, "eu-west-1, which a service control policy closes")
			s.want(line+" --regions europe", 1, "give regions such as")
		}

		s.Cloud.CloseRegionsExcept("us-east-1", "eu-west-1")
		s.stackIn("eu-west-1", "far")
		s.want("repair --yes", 0, "far/A@eu-west-1")
		s.Cloud.CloseRegionsExcept("us-east-1")
		for _, line := range lines {
			if r := s.want(line, 1, "in eu-west-1 because of a service control policy"); strings.Contains(r.stdout+r.stderr, "your IAM policy") {
				t.Errorf("%s gives a remedy that cannot work:\n%s%s", line, r.stdout, r.stderr)
			}
		}
	})
}

func TestStacksOfOneNameInSeveralRegions(t *testing.T) {
	tell(t, func(s story) {
		s.deploy("s", "PolicyArn: ReadOnlyAccess")
		west, north := s.stackIn("eu-west-1", "s"), s.stackIn("eu-north-1", "s")
		s.want("repair --yes", 0, "2 done")
		for _, line := range []string{"status", "why role/app ReadOnlyAccess", "audit ReadOnlyAccess", "history role/app"} {
			s.want(line, 0, "s/A@eu-west-1", "s/A@eu-north-1")
		}
		s.Cloud.Stacks.Remove(west)
		s.Cloud.Stacks.Remove(north)
		s.want("release --leave --yes s/A", 1, "s/A still exists")
		s.delete("s")
		s.want("release --leave --yes s/A", 1, "could be")
		s.want("release --leave --yes s/A@eu-west-1", 0, "1 done")
		s.want("release --leave --yes s/A", 0, "s/A@eu-north-1")
	})
}

func TestABulkReadMayBeSlow(t *testing.T) {
	tell(t, func(s story) {
		s.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.AuthorizationDetailsTime = 20 * time.Second })
		s.want("audit", 0, "0 attachments")
	})
}

func TestWhyOfAPolicyThatDoesNotExist(t *testing.T) {
	tell(t, func(s story) {
		s.want("why role/app AdministratorAcess", 1, `there is no policy "AdministratorAcess"; did you mean AdministratorAccess?`)
		s.want("why role/app AdministratorAccess", 0, "nothing claims it")
	})
}

func TestImportWarnsOfWhatItsAllowListEntriesWouldAllow(t *testing.T) {
	tell(t, func(s story) {
		s.Setenv("POLICYLATCH_ALLOWED_POLICIES", "none")
		s.must(s.Cloud.IAM.Attach("person", awssim.Role, "app", managed+"AdministratorAccess"))
		s.want("import role/app --table policylatch", 0, "every deployer could then put AdministratorAccess on every allowed target")
	})
}

func TestSelftestSaysWhyItStoppedBeforeItCleansUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := troubled(t, false)
		s.deny(func(call awssim.Call) bool { return call.Operation == "ListAttachedRolePolicies" })
		before, _, _ := strings.Cut(s.want("selftest --yes --story attach", 1).stderr, "Removing what was made")
		if !strings.Contains(before, "Stopped: IAM denied ListAttachedRolePolicies") {
			t.Errorf("got\n%s", before)
		}
		s.Cloud.Intercept(func(call awssim.Call) (fault awssim.Fault) {
			if call.Operation == "AttachRolePolicy" {
				fault.Code = "InvalidInput"
			}
			return fault
		})
		if before, _, _ = strings.Cut(s.want("selftest --yes --story attach", 2).stderr, "Removing what was made"); !strings.Contains(before, "InvalidInput") {
			t.Errorf("got\n%s", before)
		}
	})
}

func TestTheWrongRegionNamesTheRightOne(t *testing.T) {
	tell(t, func(s story) {
		s.stackIn("eu-west-1", "far")
		s.Cloud.Handle("lambda", "GetFunctionConfiguration", func(r awssim.Request) (map[string]any, error) {
			if r.Region == "eu-west-1" {
				return map[string]any{"FunctionArn": s.ServiceToken, "Environment": map[string]any{"Variables": map[string]string{"POLICYLATCH_TABLE": world.Table}}}, nil
			}
			return nil, &awssim.Error{Code: "ResourceNotFoundException"}
		})
		s.want("doctor", 1, "give --region eu-west-1")
		s.want("status", 1, "give --region eu-west-1")
	})
}
