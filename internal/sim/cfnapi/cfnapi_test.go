package cfnapi_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/cfnapi"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

const (
	withRole = `
Description: a role
Parameters: {Policy: {Type: String, Default: ReadOnlyAccess}}
Resources:
  Role: {Type: AWS::IAM::Role, Properties: {RoleName: app, ManagedPolicyArns: [!Sub "arn:aws:iam::aws:policy/${Policy}"]}}
`
	failing = withRole + "  Wait: {Type: AWS::CloudFormation::WaitCondition, DependsOn: Role, Properties: {Timeout: 30}}\n"
)

var (
	name     = aws.String("s")
	namedIAM = []types.Capability{types.CapabilityCapabilityNamedIam}
	audit    = []types.Parameter{{ParameterKey: aws.String("Policy"), ParameterValue: aws.String("SecurityAudit")}}
	previous = []types.Parameter{{ParameterKey: aws.String("Policy"), UsePreviousValue: aws.Bool(true)}}
)

type fixture struct {
	*testing.T
	*cfn.Client
	cloud *awssim.Cloud
	api   *cfnapi.API
}

func simulate(t *testing.T, story func(f fixture)) {
	synctest.Test(t, func(t *testing.T) {
		cloud := awssim.New(awssim.Options{})
		defer cloud.Close()
		api := cfnapi.Serve(cloud, stacksim.New(cloud, stacksim.Config{}), cfnapi.Options{})
		defer api.Wait()
		story(fixture{t, cfn.NewFromConfig(cloud.Config("test")), cloud, api})
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errorOf[T any](_ T, err error) error { return err }

func (f fixture) refused(err error, want string) {
	f.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		f.Errorf("got %v, want an error with %q", err, want)
	}
}

func (f fixture) is(stack *string, want string) {
	f.Helper()
	if got := must(f.DescribeStacks(f.Context(), &cfn.DescribeStacksInput{StackName: stack})).Stacks[0].StackStatus; string(got) != want {
		f.Errorf("the stack is %s, want %s", got, want)
	}
}

func (f fixture) ends(stack *string, want string) {
	f.Helper()
	f.api.Wait()
	f.is(stack, want)
}

func (f fixture) create(body string, onFailure types.OnFailure) (*string, error) {
	out, err := f.CreateStack(f.Context(), &cfn.CreateStackInput{StackName: name, TemplateBody: &body, Capabilities: namedIAM, OnFailure: onFailure})
	if err != nil {
		return nil, err
	}
	return out.StackId, nil
}

func (f fixture) update(in cfn.UpdateStackInput) error {
	in.StackName, in.Capabilities = name, namedIAM
	return errorOf(f.UpdateStack(f.Context(), &in))
}

func (f fixture) changeSet(setName string, kind types.ChangeSetType, body string, parameters []types.Parameter) *cfn.DescribeChangeSetOutput {
	made := must(f.CreateChangeSet(f.Context(), &cfn.CreateChangeSetInput{
		StackName: name, ChangeSetName: &setName, ChangeSetType: kind, TemplateBody: &body, Parameters: parameters, Capabilities: namedIAM,
	}))
	return must(f.DescribeChangeSet(f.Context(), &cfn.DescribeChangeSetInput{ChangeSetName: made.Id}))
}

func (f fixture) execute(set *cfn.DescribeChangeSetOutput) error {
	return errorOf(f.ExecuteChangeSet(f.Context(), &cfn.ExecuteChangeSetInput{ChangeSetName: set.ChangeSetId}))
}

func (f fixture) equal(got any, want string) {
	f.Helper()
	if fmt.Sprint(got) != want {
		f.Errorf("got %v, want %s", got, want)
	}
}

func TestAStacksLife(t *testing.T) {
	simulate(t, func(f fixture) {
		id := must(f.create(withRole, ""))
		f.is(id, "CREATE_IN_PROGRESS")
		f.refused(errorOf(f.create(withRole, "")), "AlreadyExistsException")
		f.ends(id, "CREATE_COMPLETE")

		change := cfn.UpdateStackInput{UsePreviousTemplate: aws.Bool(true), Parameters: audit, ClientRequestToken: aws.String("once")}
		f.equal(f.update(change), "<nil>")
		f.is(id, "UPDATE_IN_PROGRESS")
		f.refused(f.update(change), "TokenAlreadyExistsException")
		f.refused(errorOf(f.DeleteStack(f.Context(), &cfn.DeleteStackInput{StackName: name})), "cannot be deleted while in status UPDATE_")
		f.ends(id, "UPDATE_COMPLETE")
		f.equal(f.cloud.IAM.Attached(awssim.Role, "app"), "[arn:aws:iam::aws:policy/SecurityAudit]")
		f.refused(f.update(cfn.UpdateStackInput{TemplateBody: aws.String(withRole), Parameters: previous}), "No updates are to be performed.")

		must(f.DeleteStack(f.Context(), &cfn.DeleteStackInput{StackName: name}))
		f.ends(id, "DELETE_COMPLETE")
		must(f.DeleteStack(f.Context(), &cfn.DeleteStackInput{StackName: name}))
		if again := must(f.create(withRole, "")); *again == *id {
			f.Error("a new stack has the old one's id")
		}
	})
}

func TestWhatIsRefusedChangesNothing(t *testing.T) {
	simulate(t, func(f fixture) {
		for want, in := range map[string]cfn.CreateStackInput{
			"Requires capabilities : [CAPABILITY_NAMED_IAM]": {TemplateBody: aws.String(withRole), Capabilities: []types.Capability{types.CapabilityCapabilityIam}},
			"Template format error":                          {TemplateBody: aws.String("Resources: [")},
			"less than or equal to 51200":                    {TemplateBody: aws.String(withRole + strings.Repeat("#", 51200))},
			"[Policy] do not exist in the template":          {TemplateBody: aws.String("Resources: {A: {Type: A::B::C}}"), Parameters: audit},
			"Cannot specify usePreviousValue":                {TemplateBody: aws.String(withRole), Parameters: previous},
			"ValidationError":                                {TemplateBody: aws.String("Resources: {A: {Type: A::B::C, DependsOn: A}}")},
			"does not simulate TemplateURL":                  {TemplateURL: aws.String("https://example.invalid/t")},
		} {
			in.StackName = name
			f.refused(errorOf(f.CreateStack(f.Context(), &in)), want)
		}
		f.refused(f.update(cfn.UpdateStackInput{TemplateBody: aws.String(withRole)}), "Stack [s] does not exist")
		f.equal(len(must(f.ListStacks(f.Context(), nil)).StackSummaries), "0")
	})
}

func TestAFailedCreation(t *testing.T) {
	for onFailure, want := range map[types.OnFailure]string{"ROLLBACK": "ROLLBACK_COMPLETE", "DELETE": "DELETE_COMPLETE", "DO_NOTHING": "CREATE_FAILED"} {
		simulate(t, func(f fixture) {
			began := time.Now()
			f.ends(must(f.create(failing, onFailure)), want)
			f.equal(time.Since(began) > 30*time.Second, "true")
		})
	}
}

func TestARollbackBringsBackTheTemplate(t *testing.T) {
	simulate(t, func(f fixture) {
		f.ends(must(f.create(withRole, "")), "CREATE_COMPLETE")
		f.equal(f.update(cfn.UpdateStackInput{TemplateBody: aws.String(failing), DisableRollback: aws.Bool(true)}), "<nil>")
		f.ends(name, "UPDATE_FAILED")
		f.refused(f.update(cfn.UpdateStackInput{TemplateBody: aws.String(withRole)}), "non-terminal [UPDATE_FAILED] state")
		f.refused(errorOf(f.ContinueUpdateRollback(f.Context(), &cfn.ContinueUpdateRollbackInput{StackName: name})), "cannot be called from current stack status")
		must(f.RollbackStack(f.Context(), &cfn.RollbackStackInput{StackName: name}))
		f.ends(name, "UPDATE_ROLLBACK_COMPLETE")
		f.equal(*must(f.GetTemplate(f.Context(), &cfn.GetTemplateInput{StackName: name})).TemplateBody, withRole)

		began := time.Now()
		f.equal(f.update(cfn.UpdateStackInput{TemplateBody: aws.String(failing)}), "<nil>")
		must(f.CancelUpdateStack(f.Context(), &cfn.CancelUpdateStackInput{StackName: name}))
		f.ends(name, "UPDATE_ROLLBACK_COMPLETE")
		f.equal(time.Since(began) < 30*time.Second, "true")
	})
}

func TestRetainingWhatCannotBeDeleted(t *testing.T) {
	simulate(t, func(f fixture) {
		id := must(f.create(withRole, ""))
		f.ends(id, "CREATE_COMPLETE")
		retain := &cfn.DeleteStackInput{StackName: name, RetainResources: []string{"Role"}}
		f.refused(errorOf(f.DeleteStack(f.Context(), retain)), "only when the stack is in the DELETE_FAILED state")
		f.equal(f.cloud.IAM.Attach("person", awssim.Role, "app", "arn:aws:iam::aws:policy/SecurityAudit"), "<nil>")
		must(f.DeleteStack(f.Context(), &cfn.DeleteStackInput{StackName: name}))
		f.ends(id, "DELETE_FAILED")
		must(f.DeleteStack(f.Context(), retain))
		f.ends(id, "DELETE_COMPLETE")
		f.equal(f.cloud.IAM.Attached(awssim.Role, "app"), "[arn:aws:iam::aws:policy/SecurityAudit]")
	})
}

func TestChangeSets(t *testing.T) {
	simulate(t, func(f fixture) {
		changes := func(set *cfn.DescribeChangeSetOutput) (all []string) {
			for _, c := range set.Changes {
				all = append(all, string(c.ResourceChange.Action)+" "+*c.ResourceChange.LogicalResourceId)
			}
			return all
		}
		abandoned := f.changeSet("a", "CREATE", withRole, nil)
		must(f.DeleteStack(f.Context(), &cfn.DeleteStackInput{StackName: name}))
		f.refused(f.execute(abandoned), "[OBSOLETE]")

		first := f.changeSet("a", "CREATE", withRole+"  Old: {Type: A::B::C}\n", nil)
		f.is(first.StackId, "REVIEW_IN_PROGRESS")
		f.equal(changes(first), "[Add Old Add Role]")
		f.equal(f.execute(first), "<nil>")
		f.ends(first.StackId, "CREATE_COMPLETE")
		f.is(abandoned.StackId, "DELETE_COMPLETE")
		f.refused(f.execute(first), "[EXECUTE_COMPLETE]")

		second, rival := f.changeSet("b", "UPDATE", withRole, audit), f.changeSet("c", "UPDATE", failing, nil)
		f.equal(changes(second), "[Modify Role Remove Old]")
		f.equal(len(must(f.ListChangeSets(f.Context(), &cfn.ListChangeSetsInput{StackName: name})).Summaries), "2")
		f.equal(f.execute(second), "<nil>")
		f.ends(name, "UPDATE_COMPLETE")
		f.refused(f.execute(rival), "ChangeSetNotFound")

		empty := f.changeSet("d", "UPDATE", withRole, previous)
		f.equal([]any{empty.Status, empty.ExecutionStatus}, "[FAILED UNAVAILABLE]")
		must(f.DeleteChangeSet(f.Context(), &cfn.DeleteChangeSetInput{StackName: name, ChangeSetName: aws.String("d")}))
		f.refused(f.execute(empty), "ChangeSetNotFound")

		summary := must(f.GetTemplateSummary(f.Context(), &cfn.GetTemplateSummaryInput{StackName: name}))
		f.equal([]any{*summary.Description, *summary.Parameters[0].ParameterKey, summary.Capabilities}, "[a role Policy [CAPABILITY_NAMED_IAM]]")
	})
}
