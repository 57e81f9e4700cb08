package scenarios

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

// exampleEndStates give, for each example, the policies of each of its targets, by logical id.
// A policy is its name, or its logical id if the stack makes it.
var exampleEndStates = map[string]map[string]string{
	"boundary.yaml":           {"Role": "AmazonS3ReadOnlyAccess boundary:Ceiling"},
	"ecs-task-role.yaml":      {"TaskRole": "AmazonKinesisFullAccess AmazonSNSFullAccess"},
	"exclusive.yaml":          {"Role": "AmazonDynamoDBReadOnlyAccess AmazonS3ReadOnlyAccess AmazonSQSReadOnlyAccess CloudWatchAgentServerPolicy"},
	"force-detach.yaml":       {"Role": ""},
	"group.yaml":              {"Group": "ReadAlarms ViewOnlyAccess"},
	"one-policy-to-many.yaml": {"WebRole": "ReadAlarms", "WorkerRole": "ReadAlarms", "User": "ReadAlarms", "Group": "ReadAlarms"},
	"permission-set.yaml":     {"PermissionSet": "AWSSupportAccess ReadAlarms ViewOnlyAccess"},
	"smoke.yaml":              {"Role": "AmazonSNSReadOnlyAccess AmazonSQSReadOnlyAccess"},
	"user.yaml":               {"User": "AmazonS3ReadOnlyAccess IAMUserChangePassword"},
}

func TestEveryExampleDeploysAndDeletes(t *testing.T) {
	files, err := filepath.Glob("../../examples/*.yaml")
	if err != nil || len(files) != len(exampleEndStates) {
		t.Errorf("found %d examples (%v), and there are end states for %d", len(files), err, len(exampleEndStates))
	}
	for _, file := range files {
		name := filepath.Base(file)
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				principals, policies, sets := len(s.Cloud.IAM.Principals()), len(s.Cloud.IAM.Policies()), len(s.Cloud.SSO.PermissionSets())
				parameters := map[string]string{}
				if name == "permission-set.yaml" {
					parameters["InstanceArn"] = s.Cloud.SSO.InstanceARN
				}
				stack := s.succeeded(s.attempt(func() (stacksim.Result, error) {
					return s.DeployFile("example", file, parameters, stacksim.Options{})
				})).After
				if got := s.endState(stack); !maps.Equal(got, exampleEndStates[name]) {
					s.t.Errorf("the end state is %q, want %q", got, exampleEndStates[name])
				}
				for output, value := range stack.Outputs {
					if value == "" || strings.Contains(value, "${") {
						s.t.Errorf("the output %s is %q", output, value)
					}
				}
				if name == "force-detach.yaml" {
					s.attachByHand(target{awssim.Role, stack.Outputs["RoleName"]}, ec2)
				}
				s.destroy("example")
				if len(s.Cloud.IAM.Principals()) != principals || len(s.Cloud.IAM.Policies()) != policies || len(s.Cloud.SSO.PermissionSets()) != sets {
					s.t.Error("something of the stack is left")
				}
			}, eitherStale)
		})
	}
}

func (s *story) endState(stack stacksim.Stack) map[string]string {
	short := func(policy string) string {
		for id, r := range stack.Resources {
			if r.Type == "AWS::IAM::ManagedPolicy" && strings.HasSuffix(r.PhysicalID, policy) {
				return id
			}
		}
		return nameOf(policy)
	}
	states := map[string]string{}
	for id, r := range stack.Resources {
		t := target{awssim.Kind(r.Type[strings.LastIndex(r.Type, ":")+1:]), r.PhysicalID}
		if t.isSet() {
			t.name, _ = r.Attributes["PermissionSetArn"].(string)
		}
		grants, isTarget := s.state(t)
		if !isTarget {
			continue
		}
		var names []string
		for _, policy := range grants.Policies {
			names = append(names, short(policy))
		}
		if slices.Sort(names); grants.Boundary != "" {
			names = append(names, "boundary:"+short(grants.Boundary))
		}
		states[id] = strings.Join(names, " ")
	}
	return states
}
