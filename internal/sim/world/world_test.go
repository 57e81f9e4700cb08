package world_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

const template = `
Parameters:
  ServiceToken: {Type: String}
Resources:
  Role:
    Type: AWS::IAM::Role
    Properties: {RoleName: app}
  ByParameter:
    Type: Custom::RolePolicyAttachment
    Properties:
      ServiceToken: !Ref ServiceToken
      RoleName: !Ref Role
      PolicyArn: arn:aws:iam::aws:policy/AmazonDynamoDBFullAccess
  ByExport:
    Type: Custom::RolePolicyAttachment
    Properties:
      ServiceToken: !ImportValue policylatch-service-token
      RoleName: !Ref Role
      PolicyArn: arn:aws:iam::aws:policy/AmazonSQSFullAccess
  Foreign:
    Type: Custom::Other
    Properties: {ServiceToken: "arn:aws:lambda:us-east-1:123456789012:function:other"}
`

func TestTheInstalledProviderServesAStack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := world.New(world.Options{})
		defer w.Close()
		result, err := w.Deploy("app", template, nil, stacksim.Options{})
		if err != nil || !result.OK() {
			t.Fatalf("deploy: %v\n%s%s", err, result, w.Logs())
		}
		want := []string{"arn:aws:iam::aws:policy/AmazonDynamoDBFullAccess", "arn:aws:iam::aws:policy/AmazonSQSFullAccess"}
		if got := w.Cloud.IAM.Attached(awssim.Role, "app"); !slices.Equal(got, want) {
			t.Errorf("attached %v, want %v", got, want)
		}
		if !result.After.Resources["Foreign"].PassedOver || w.Logs() == "" {
			t.Errorf("want Foreign passed over and some logs; notes %v, logs %q", result.Notes, w.Logs())
		}
		if result, err = w.Delete("app"); err != nil || !result.OK() {
			t.Fatalf("delete: %v\n%s%s", err, result, w.Logs())
		}

		w.Setenv("POLICYLATCH_ALLOWED_POLICIES", "none")
		if result, err = w.Deploy("app", template, nil, stacksim.Options{}); err != nil || result.Status != "ROLLBACK_COMPLETE" {
			t.Fatalf("deploy with no policy allowed: %v\n%s%s", err, result, w.Logs())
		}
	})
}

func TestAnInstallHasTheTemplatesSettingsAndASchedule(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := world.New(world.Options{Install: map[string]string{"AllowedPolicies": "arn:aws:iam::aws:policy/AmazonSQSFullAccess"}})
		defer w.Close()
		if result, err := w.Deploy("app", template, nil, stacksim.Options{}); err != nil || result.Status != "ROLLBACK_COMPLETE" {
			t.Errorf("a policy that the install does not allow was deployed: %v\n%s", err, result)
		}
		if used, _ := w.Cloud.ActionUse(); len(used) == 0 {
			t.Error("the template's role is not enforced")
		}
		stop := w.ReconcileEvery(5 * time.Minute)
		time.Sleep(11 * time.Minute)
		stop()
		time.Sleep(time.Hour)
		passes := map[string]bool{}
		for _, run := range w.Cloud.Lambda.Invocations() {
			if string(run.Payload) == `{"policylatch": "reconcile"}` {
				passes[run.RequestID] = true
			}
		}
		if len(passes) != 2 {
			t.Errorf("%d passes began in 11 minutes, want 2", len(passes))
		}
	})
}
