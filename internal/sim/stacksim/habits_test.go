package stacksim

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ssoadmin"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

func TestOnFailureDeleteShowsNoRollback(t *testing.T) {
	simulate(t, Config{}, func(f fixture) {
		r := f.deploy(Options{OnFailureDelete: true}, custom("A", "Id: a, Create: FAILED"))
		f.expect(r, "DELETE_COMPLETE", "Create A@ >a", "Delete A@a >a")
		lines, events := f.history(r.After.ID)
		f.equal(lines, "s CREATE_IN_PROGRESS; A CREATE_IN_PROGRESS; A CREATE_FAILED; s DELETE_IN_PROGRESS; A DELETE_IN_PROGRESS; A DELETE_COMPLETE; s DELETE_COMPLETE")
		f.equal([]any{r.OK(), *events[3].ResourceStatusReason}, "[false The following resource(s) failed to create: [A]. Delete requested by user.]")
	})
}

func TestRollbackMayMoveTheUpdateTime(t *testing.T) {
	for _, moves := range []bool{false, true} {
		simulate(t, Config{RollbackMovesUpdateTime: moves}, func(f fixture) {
			f.deploy(Options{}, custom("A", "Id: a"))
			r := f.deploy(Options{FailAtEnd: true}, custom("A", "Id: a, V: 2"))
			stack, _ := f.cloud.Stacks.Get("s")
			f.equal(stack.LastUpdatedTime.After(r.Exchanges[0].Sent), fmt.Sprint(moves))
		})
	}
}

func TestTheTimeoutMayMoveAfterACreate(t *testing.T) {
	simulate(t, Config{TimeoutAtTopLevel: true, TimeoutMovesAfterCreate: true}, func(f fixture) {
		f.deploy(Options{}, custom("A", "Id: a, ServiceTimeout: 60"))
		f.deploy(Options{}, custom("A", "Id: a, ServiceTimeout: 90"))
		var places []any
		for _, x := range f.Exchanges() {
			places = append(places, "top:"+x.ServiceTimeout, x.ResourceProperties["ServiceTimeout"], x.OldResourceProperties["ServiceTimeout"])
		}
		f.equal(places, "[top:60 <nil> <nil> top: 90 60]")
	})
}

func TestAChangedServiceTokenIsRefusedThoughBothAreRouted(t *testing.T) {
	with := func(function string) string {
		return "A: {Type: Custom::T, Properties: {Id: a, ServiceToken: 'arn:aws:lambda:us-east-1:123456789012:function:" + function + "'}}"
	}
	simulate(t, Config{Route: func(string, string) string { return "f" }}, func(f fixture) {
		f.expect(f.deploy(Options{}, with("one")), "CREATE_COMPLETE", "Create A@ >a")
		r := f.deploy(Options{}, with("two"))
		f.equal(r.Status+": "+r.Reason, "UPDATE_ROLLBACK_COMPLETE: Modifying service token is not allowed.")
	})
}

func TestAFailedUpdateMayGoBackThoughRollbackIsDisabled(t *testing.T) {
	simulate(t, Config{UpdateBackWithoutRollback: true}, func(f fixture) {
		f.deploy(Options{}, custom("A", "Id: a"), custom("B", "Id: b"))
		r := f.deploy(Options{DisableRollback: true}, custom("A", "Id: a, Update: FAILED", "DependsOn: B"), custom("B", "Id: b, V: 2"))
		f.expect(r, "UPDATE_FAILED", "Update B@b b>b", "Update A@a a>a", "Update A@a a>a")
		f.equal([]any{r.Exchanges[2].Phase, r.Exchanges[2].OldResourceProperties["Update"], strings.Contains(r.String(), "ROLLBACK")}, "[rollback FAILED false]")
		f.expect(must(f.Rollback("s", Options{})), "UPDATE_ROLLBACK_COMPLETE", "Update B@b b>b")
	})
}

func TestUpdateReplacePolicyRetainSendsNoDelete(t *testing.T) {
	simulate(t, Config{}, func(f fixture) {
		f.deploy(Options{}, custom("A", "Id: a"))
		f.expect(f.deploy(Options{}, custom("A", "Id: b", "UpdateReplacePolicy: Retain")), "UPDATE_COMPLETE", "Update A@a a>b")
		f.expect(must(f.Delete("s", Options{})), "DELETE_COMPLETE", "Delete A@b >b")
	})
}

func TestAPrincipalMayBeDeletedUnderOthersPolicies(t *testing.T) {
	for kind, want := range map[awssim.Kind]string{awssim.Role: "DELETE_COMPLETE", awssim.User: "DELETE_FAILED"} {
		simulate(t, Config{RoleDeleteDetachesAll: true}, func(f fixture) {
			f.deploy(Options{}, fmt.Sprintf("P: {Type: AWS::IAM::%s, Properties: {%[1]sName: p}}", kind))
			f.equal(f.cloud.IAM.Attach("hand", kind, "p", sqs), "<nil>")
			f.expect(must(f.Delete("s", Options{})), want)
			f.config.UserDeleteDetachesAll = true
			f.expect(must(f.Delete("s", Options{})), "DELETE_COMPLETE")
		})
	}
}

func TestRevertingDriftStripsOnlyARoleThatListsPolicies(t *testing.T) {
	roles := []string{"A: {Type: AWS::IAM::Role, Properties: {RoleName: a, ManagedPolicyArns: ['" + sqs + "']}}", "B: {Type: AWS::IAM::Role, Properties: {RoleName: b}}"}
	simulate(t, Config{}, func(f fixture) {
		f.deploy(Options{}, roles...)
		f.equal([]error{f.cloud.IAM.Attach("hand", awssim.Role, "a", dynamo), f.cloud.IAM.Attach("hand", awssim.Role, "b", dynamo)}, "[<nil> <nil>]")
		f.expect(f.deploy(Options{RevertDrift: true}, roles...), "UPDATE_COMPLETE")
		f.equal([][]string{f.cloud.IAM.Attached(awssim.Role, "a"), f.cloud.IAM.Attached(awssim.Role, "b")}, "[["+sqs+"] ["+dynamo+"]]")
	})
}

func TestAUsersPathChangesInPlace(t *testing.T) {
	simulate(t, Config{}, func(f fixture) {
		r := f.deploy(Options{}, "U: {Type: AWS::IAM::User, Properties: {UserName: u}}")
		moved := f.deploy(Options{}, "U: {Type: AWS::IAM::User, Properties: {UserName: u, Path: /team/}}")
		before, after := r.After.Resources["U"].Attributes, moved.After.Resources["U"].Attributes
		f.equal([]any{before["Arn"], after["Arn"], before["UserId"] == after["UserId"]}, "[arn:aws:iam::123456789012:user/u arn:aws:iam::123456789012:user/team/u true]")
	})
}

func TestAnyUpdateOfASetMayStripIt(t *testing.T) {
	for strips, want := range map[bool]string{false: "{[" + sqs + "] " + dynamo + "}", true: "{[] }"} {
		simulate(t, Config{SetUpdateStripsAll: strips}, func(f fixture) {
			f.deploy(Options{}, "S: {Type: AWS::SSO::PermissionSet, Properties: {Name: dev}}")
			f.equal([]error{f.cloud.SSO.Attach("hand", "dev", sqs), f.cloud.SSO.SetBoundary("hand", "dev", dynamo)}, "[<nil> <nil>]")
			f.deploy(Options{}, "S: {Type: AWS::SSO::PermissionSet, Properties: {Name: dev, Description: new}}")
			set, _ := f.cloud.SSO.Get("dev")
			f.equal(set.Grants, want)
		})
	}
}

func TestDeletingAnAssignmentFailsAProvisioningForAWhile(t *testing.T) {
	resources := []string{
		"S: {Type: AWS::SSO::PermissionSet, Properties: {Name: dev}}",
		"A: {Type: AWS::SSO::Assignment, Properties: {PermissionSetArn: !GetAtt S.PermissionSetArn, TargetId: '111111111111', PrincipalId: a}}",
		"B: {Type: AWS::SSO::Assignment, Properties: {PermissionSetArn: !GetAtt S.PermissionSetArn, TargetId: '111111111111', PrincipalId: b}}",
	}
	simulate(t, Config{}, func(f fixture) {
		f.cloud.SetBehaviour(func(b *awssim.Behaviour) { b.AssignmentDeletionTime = 2 * time.Second })
		f.deploy(Options{}, resources...)
		set, _ := f.cloud.SSO.Get("dev")
		client, instance := ssoadmin.NewFromConfig(f.cloud.Config("test")), &f.cloud.SSO.InstanceARN
		for _, left := range []int{2, 1} {
			f.deploy(Options{}, resources[:left]...)
			for _, want := range []string{"FAILED", "SUCCEEDED"} {
				started := must(client.ProvisionPermissionSet(f.Context(), &ssoadmin.ProvisionPermissionSetInput{InstanceArn: instance, PermissionSetArn: &set.ARN, TargetType: "ALL_PROVISIONED_ACCOUNTS"}))
				time.Sleep(3 * time.Second)
				ended := must(client.DescribePermissionSetProvisioningStatus(f.Context(), &ssoadmin.DescribePermissionSetProvisioningStatusInput{
					InstanceArn: instance, ProvisionPermissionSetRequestId: started.PermissionSetProvisioningStatus.RequestId}))
				f.equal(ended.PermissionSetProvisioningStatus.Status, want)
			}
		}
	})
}

func TestAStackHoldsFiveHundredResources(t *testing.T) {
	simulate(t, Config{}, func(f fixture) {
		var resources []string
		for i := range cfntemplate.MaxResources + 1 {
			resources = append(resources, fmt.Sprintf("R%d: {Type: AWS::SNS::Topic}", i))
		}
		_, err := f.Deploy("s", template(resources...), nil, Options{})
		f.equal(err, "template format error: Number of resources, 501, is greater than maximum allowed, 500")
	})
}
