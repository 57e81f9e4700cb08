package stacksim

import (
	"testing"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

const (
	sqs    = "arn:aws:iam::aws:policy/AmazonSQSFullAccess"
	dynamo = "arn:aws:iam::aws:policy/AmazonDynamoDBFullAccess"
	own    = "arn:aws:iam::123456789012:policy/p"
)

func TestRenamingARole(t *testing.T) {
	named := func(name string) []string {
		return []string{
			"R: {Type: AWS::IAM::Role, Properties: {RoleName: " + name + ", ManagedPolicyArns: ['" + sqs + "'], PermissionsBoundary: '" + dynamo + "', Tags: [{Key: k, Value: v}]}}",
			"P: {Type: AWS::IAM::ManagedPolicy, Properties: {ManagedPolicyName: p, Roles: [!Ref R]}}",
		}
	}
	simulate(t, Config{}, func(f fixture) {
		state := func() (all []any) {
			for _, p := range f.cloud.IAM.Principals() {
				all = append(all, p.Name, p.Policies, p.Boundary == dynamo, p.Tags)
			}
			return all
		}
		const holds = " [" + own + " " + sqs + "] true map[k:v]]"
		f.expect(f.deploy(Options{}, named("old")...), "CREATE_COMPLETE")
		f.expect(f.deploy(Options{FailAtEnd: true}, named("new")...), "UPDATE_ROLLBACK_COMPLETE")
		f.equal(state(), "[old"+holds)
		f.expect(f.deploy(Options{DisableRollback: true}, named("new")...), "UPDATE_FAILED")
		f.expect(f.deploy(Options{}, named("new")...), "UPDATE_COMPLETE")
		f.equal(state(), "[new"+holds)

		f.equal(f.cloud.IAM.Attach("hand", awssim.Role, "new", dynamo), "<nil>")
		r := must(f.Delete("s", Options{}))
		f.expect(r, "DELETE_FAILED")
		f.equal(r.Reason[:14], "DeleteConflict")
		f.equal(f.cloud.IAM.Detach("hand", awssim.Role, "new", dynamo), "<nil>")
		f.expect(must(f.Delete("s", Options{})), "DELETE_COMPLETE")
		f.equal(state(), "[]")
	})
}

func TestPermissionSetUpdateStripsUnlistedPolicies(t *testing.T) {
	described := func(description string) []string {
		return []string{
			"S: {Type: AWS::SSO::PermissionSet, Properties: {Name: dev, ManagedPolicies: ['" + sqs + "'], Description: " + description + "}}",
			"A: {Type: AWS::SSO::Assignment, Properties: {PermissionSetArn: !GetAtt S.PermissionSetArn, TargetId: '111111111111', PrincipalId: a}}",
			"B: {Type: AWS::SSO::Assignment, Properties: {PermissionSetArn: !GetAtt S.PermissionSetArn, TargetId: '111111111111', PrincipalId: b}}",
		}
	}
	simulate(t, Config{}, func(f fixture) {
		f.expect(f.deploy(Options{}, described("one")...), "CREATE_COMPLETE")
		f.equal(f.cloud.SSO.Attach("hand", "dev", dynamo), "<nil>")
		f.expect(f.deploy(Options{}, described("two")[:2]...), "UPDATE_COMPLETE")
		set, _ := f.cloud.SSO.Get("dev")
		f.equal([]any{set.Policies, set.Accounts["111111111111"].Policies}, "[["+sqs+"] ["+sqs+"]]")
		f.expect(must(f.Delete("s", Options{})), "DELETE_COMPLETE")
	})
}

func TestExports(t *testing.T) {
	exporter := must(cfntemplate.Parse("t", []byte("Resources: {U: {Type: AWS::IAM::User}}\nOutputs: {O: {Value: !Ref U, Export: {Name: user}}}")))
	simulate(t, Config{}, func(f fixture) {
		f.expect(f.deploy(Options{}, custom("A", "Id: !ImportValue user")), "ROLLBACK_COMPLETE")
		must(f.Delete("s", Options{}))
		user := must(f.Deploy("users", exporter, nil, Options{})).After.Outputs["O"]
		f.equal(madeUpID.MatchString(user), "true")
		f.expect(f.deploy(Options{}, custom("A", "Id: !ImportValue user")), "CREATE_COMPLETE", "Create A@ >"+user)
		_, err := f.Delete("users", Options{})
		f.equal(err, "export user cannot be changed or deleted as it is in use by s")
		f.equal(must(f.Deploy("again", exporter, nil, Options{})).Reason, "export user is already exported by stack users")
	})
}
