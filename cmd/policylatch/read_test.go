package main

import (
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/world"
	"github.com/policylatch/policylatch/internal/store/table"
)

func TestStatus(t *testing.T) {
	a := driftedAccount(t, nil)
	a.run("status")
	a.run("status arn:aws:iam::123456789012:role/some/path/ECSTASKROLE --output json")
	a.run("status permission-set/Developers")
	a.run("status " + a.set.Name)
	a.run("status user/intern")

	turn, err := a.provider.Ledgers.TryLock(t.Context(), role("builder"), "app/Builder", nil)
	must(t, err)
	defer turn.Lease.Abandon()
	_, err = a.provider.Ledgers.Post(t.Context(), role("builder"), ledger.Request{ID: "waiting", Op: ledger.OpRepair})
	must(t, err)
	a.run("status role/builder")
	a.golden()
	a.wantNoWrites()
}

func TestWhy(t *testing.T) {
	a := cleanAccount(t, nil)
	a.run("why role/ecsTaskRole amazonsqsfullaccess")
	a.run("why role/ecsTaskRole " + managed + "AmazonS3ReadOnlyAccess")
	a.run("why role/ecsTaskRole AWSXRayDaemonWriteAccess")
	a.run("why role/ecsTaskRole PowerUserAccess")
	a.run("why role/ecsTaskRole elsewhere/AmazonSQSFullAccess")

	_, err := a.Delete("old-app")
	must(t, err, a.Cloud.IAM.Attach("person", awssim.Role, "builder", managed+"job-function/Billing"))
	a.run("why role/builder job-function/Billing")
	a.run("why role/ecsTaskRole AmazonSQSFullAccess")
	a.run("why role/ecsTaskRole AmazonSNSFullAccess -o json")
	a.golden()
	a.wantNoWrites()
}

func TestNoDrift(t *testing.T) {
	a := cleanAccount(t, nil)
	a.run("drift")
	a.run("drift --output json")
	a.golden()
}

func TestDrift(t *testing.T) {
	a := driftedAccount(t, nil)
	a.run("drift")
	a.run("drift user/intern permission-set/Developers --output json")

	// What was found before an error is still shown, and the exit code is the error's.
	a.Cloud.Intercept(func(call awssim.Call) (fault awssim.Fault) {
		if call.Service == "sso" {
			fault.Code = "AccessDeniedException"
		}
		return fault
	})
	a.run("drift")
	a.golden()
	a.wantNoWrites()
}

func TestHistory(t *testing.T) {
	a := cleanAccount(t, nil)
	// DynamoDB has not yet got round to deleting this item.
	item, err := table.Encode([]ledger.HistoryEntry{{Action: "attach", Policy: managed + "Expired"}}, 0)
	must(t, err)
	item[table.TTLAttribute] = table.Number(time.Now().Add(-time.Hour).Unix())
	maps.Copy(item, table.Key("history#"+a.set.Key(), "0"))
	_, err = a.provider.DynamoDB.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: aws.String(world.Table), Item: item})
	must(t, err)
	_, err = a.Delete("app")
	must(t, err)

	a.run("history permission-set/Developers")
	a.run("history role/builder --output json")
	a.run("history user/intern")
	a.golden()
	a.wantNoWrites()
}

func TestAGivenTableNeedsNoFunction(t *testing.T) {
	a := emptyAccount(t, nil)
	a.Cloud.DynamoDB.CreateTable("other")
	a.Cloud.DynamoDB.DeleteTable(world.Table)
	a.env = append(a.env, "POLICYLATCH_TABLE=other")
	fromEnvironment := a.run("status")
	a.env = append(a.env, "POLICYLATCH_TABLE=missing", "AWS_REGION=")
	fromFlag := a.run("status --table arn:aws:dynamodb:us-east-1:123456789012:table/other")
	if want := (outcome{stdout: "No target has a claim.\n"}); fromEnvironment != want || fromFlag != want {
		t.Errorf("got\n%s", &a.transcript)
	}
	for _, call := range a.Cloud.Calls() {
		if call.Service == "lambda" {
			t.Errorf("the function was asked: %s", call)
		}
	}
}

func TestCommandsThatNeedNoAccount(t *testing.T) {
	a := emptyAccount(t, nil)
	a.env = append(a.env, "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=")
	for line, want := range map[string]string{
		"--version":                         "policylatch version ",
		"--help":                            "release",
		"completion bash":                   "__start_policylatch",
		"__complete status per":             "permission-set/\n",
		"__complete drift --output j":       "json\n",
		"check examples/smoke.yaml":         "",
		"simulate examples/smoke.yaml":      "AmazonSNSReadOnlyAccess",
		"check -o json examples/smoke.yaml": "{",
	} {
		if o := a.run(line); o.code != 0 || !strings.Contains(o.stdout, want) {
			t.Errorf("%s: want %q, got %+v", line, want, o)
		}
	}
	if calls := a.Cloud.Calls(); len(calls) > 0 {
		t.Errorf("calls were made: %v", calls)
	}
}

func TestStatusShowsTheBoundaryThatAnEarlierRoleWasGiven(t *testing.T) {
	a := driftedAccount(t, nil)
	a.edit(role("ecsTaskRole"), func(l *ledger.Ledger) {
		for _, claim := range l.Claims {
			claim.Principal = "an earlier one"
		}
	})
	if got := a.run("status role/ecsTaskRole"); !strings.Contains(got.stdout, "PowerUserAccess") {
		t.Errorf("got %+v", got)
	}
}
