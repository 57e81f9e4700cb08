package main

import (
	"fmt"
	"maps"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/cfnapi"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
	"github.com/policylatch/policylatch/internal/spec/install"
	"github.com/policylatch/policylatch/internal/store/table"
	"github.com/policylatch/policylatch/internal/version"
)

// installedAccount has policylatch as template.yaml installs it with the trial
// lists and these parameters, and serves all of CloudFormation's API. It returns the functions' variables too.
func installedAccount(t *testing.T, parameters map[string]string) (*account, map[string]string) {
	t.Parallel()
	all := map[string]string{"AllowedPolicies": "arn:*:iam::aws:policy/AWSDenyAll", "AllowedTargets": "arn:*:iam::*:role/policylatch-smoke/*"}
	maps.Copy(all, parameters)
	provider, err := install.Evaluate(install.Site{}, all)
	must(t, err)
	w := world.New(world.Options{
		Environment: provider.Environment, MaxEventAge: 3300 * time.Second,
		Cloud:  awssim.Options{Behaviour: awssim.Behaviour{Latency: time.Millisecond, ProvisionTime: time.Millisecond}},
		Stacks: stacksim.Config{Hurry: true, PhaseGap: time.Millisecond, NativeTime: time.Millisecond, StartSpread: time.Millisecond},
	})
	cfnapi.Serve(w.Cloud, w.Engine, cfnapi.Options{})
	server := httptest.NewServer(w.Cloud)
	t.Cleanup(server.Close)
	t.Cleanup(w.Close)
	return &account{World: w, t: t, env: isolated(t, server.URL)}, maps.Clone(provider.Environment)
}

// goldenOfAnyRelease is golden without this release's version and format, or a selftest's id and progress.
func (a *account) goldenOfAnyRelease() {
	a.t.Helper()
	text := strings.NewReplacer(version.Version, "VERSION", fmt.Sprint("format ", table.Format), "format N",
		fmt.Sprint(`"format": `, table.Format), `"format": N`).Replace(a.transcript.String())
	a.transcript.Reset()
	a.transcript.WriteString(storyProgress.ReplaceAllString(runID.ReplaceAllString(text, "selftest-1a2b3c4d"), ""))
	a.golden()
}

func (a *account) denyOperator(operations ...string) {
	a.Cloud.Intercept(func(call awssim.Call) (fault awssim.Fault) {
		for _, operation := range operations {
			if call.Caller == operator && call.Operation == operation {
				fault.Code = "AccessDeniedException"
			}
		}
		return fault
	})
}

func TestDoctor(t *testing.T) {
	a, _ := installedAccount(t, nil)
	a.run("doctor")
	a.run("doctor --output json")
	a.denyOperator("ListRegions", "Scan")
	a.run("doctor")
	a.wantNoWrites()
	a.goldenOfAnyRelease()
}

func TestDoctorWithFindings(t *testing.T) {
	a, variables := installedAccount(t, map[string]string{
		"AllowedPolicies": "arn:*:iam::aws:policy/AmazonSNS*,arn:*:iam::*:policy/app/*", "AllowedTargets": "*", "IdentityCenterRegion": "us-east-1",
	})
	_, err := a.Cloud.IAM.Create(awssim.Principal{Kind: awssim.Role, Name: "web"})
	must(t, err)
	a.Setenv("POLICYLATCH_ALLOWED_POLICIES", "*")
	_, err = a.Deploy("app", "Resources: {Queues: {Type: 'Custom::RolePolicyAttachment', Properties: {ServiceToken: x, RoleName: web, PolicyArn: AmazonSQSFullAccess}}}", nil, stacksim.Options{})
	must(t, err)
	variables["POLICYLATCH_TABLE"], variables["POLICYLATCH_VERSION"] = "arn:aws:dynamodb:us-east-1:123456789012:table/policylatch", "9.0.0\x1b[2J"
	a.Cloud.EnableRegion("eu-west-1", awssim.OtherRegion{Functions: map[string]map[string]string{world.Function: variables}})
	a.Cloud.Configure(func(s *awssim.Settings) { s.NoRecovery, s.AccountConcurrency = true, 10 })
	a.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.CustomerKey = true })
	a.run("doctor")
	a.goldenOfAnyRelease()
}

func TestDoctorAndSelftestExplainAnUnusableAccount(t *testing.T) {
	t.Parallel()
	for want, spoil := range map[string]func(*account){
		"no AWS credentials": setting("AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY="),
		"no AWS region":      setting("AWS_REGION="),
		"there is no function policylatch in us-east-1": failing("lambda", "ResourceNotFoundException"),
		"Lambda denied GetFunctionConfiguration":        failing("lambda", "AccessDeniedException"),
		"sign in again":                                 failing("lambda", "ExpiredTokenException"),
	} {
		t.Run(want, func(t *testing.T) {
			a, _ := installedAccount(t, nil)
			spoil(a)
			a.wantOneLine("doctor", want)
			a.wantOneLine("selftest --yes", want)
			a.wantNoWrites()
		})
	}
}

func TestDoctorFailsOnACheckThatAWSCannotAnswer(t *testing.T) {
	a, _ := installedAccount(t, nil)
	failing("sqs", "InvalidAttributeName")(a)
	if o := a.run("doctor"); o.code != 1 || !strings.Contains(o.stdout, "1 check not made") || !strings.Contains(o.stdout, "Not checked: queue: ") {
		t.Errorf("got %+v", o)
	}
	a.wantOneLine("doctor --regions us-east-1,europe", `--regions has "europe"`)
	a.wantOneLine("doctor --table policylatch", "leave out --table")
}
