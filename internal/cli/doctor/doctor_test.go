package doctor

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/policylatch/policylatch/internal/cli/installs"
	"github.com/policylatch/policylatch/internal/engine/coverage"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
	"github.com/policylatch/policylatch/internal/spec/install"
)

type (
	variables = map[string]string
	object    = map[string]any
)

const (
	tableARN   = "arn:aws:dynamodb:us-east-1:123456789012:table/policylatch"
	management = "999999999999"
	unset      = "(unset)"
	claims     = `
Resources:
  Topics: {Type: Custom::RolePolicyAttachment, Properties: {ServiceToken: x, RoleName: web, PolicyArn: AmazonSNSFullAccess}}
  Limit: {Type: Custom::PermissionsBoundaryAttachment, Properties: {ServiceToken: x, UserName: ci, PolicyArn: PowerUserAccess}}
  Team: {Type: Custom::GroupPolicyAttachment, Properties: {ServiceToken: x, GroupName: team, PolicyArn: AmazonSQSFullAccess}}
  Set: {Type: Custom::PermissionSetPolicyAttachment, Properties: {ServiceToken: x, PermissionSetName: Developers, PolicyArn: AmazonSQSFullAccess}}
`
)

// account has an install as template.yaml makes it, in which doctor finds nothing.
type account struct {
	*testing.T
	*world.World
	environment variables
	regions     installs.Regions
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func simulate(t *testing.T, test func(a *account)) {
	provider, err := install.Evaluate(install.Site{}, variables{
		"AllowedPolicies": "arn:*:iam::aws:policy/AmazonSNS*,arn:*:iam::aws:policy/AmazonSQS*", "AllowedBoundaries": "arn:*:iam::aws:policy/PowerUserAccess",
		"AllowedTargets":       "arn:*:iam::*:role/app/*,arn:*:iam::*:user/app/*,arn:*:iam::*:group/app/*,arn:*:sso:::permissionSet/*",
		"IdentityCenterRegion": "us-east-1",
	})
	must(t, err)
	synctest.Test(t, func(t *testing.T) {
		w := world.New(world.Options{Environment: provider.Environment, MaxEventAge: 3300 * time.Second})
		defer w.Close()
		w.Cloud.EnableRegion("ap-south-1", awssim.OtherRegion{})
		test(&account{T: t, World: w, environment: provider.Environment})
	})
}

func (a *account) with(changes variables) variables {
	changed := maps.Clone(a.environment)
	maps.Copy(changed, changes)
	maps.DeleteFunc(changed, func(_, value string) bool { return value == unset })
	return changed
}

// redeploy changes the settings that the functions show. They cannot be invoked afterwards.
func (a *account) redeploy(changes variables, edits ...func(*awssim.Function)) {
	for _, name := range functions {
		f := awssim.Function{Name: name, Environment: a.with(changes), RecursiveLoop: "Allow", MaxEventAge: 3300 * time.Second, OnFailure: installs.OnFailureFunction}
		for _, edit := range edits {
			edit(&f)
		}
		a.Cloud.Lambda.Register(f)
	}
}

func (a *account) secondRegion(changes variables, tables ...string) {
	a.Cloud.EnableRegion("eu-west-1", awssim.OtherRegion{Functions: map[string]variables{installs.Function: a.with(changes)}, Tables: tables})
}

func (a *account) deployClaims() (set string) {
	for kind, name := range map[awssim.Kind]string{awssim.Role: "web", awssim.User: "ci", awssim.Group: "team"} {
		_, err := a.Cloud.IAM.Create(awssim.Principal{Kind: kind, Name: name, Path: "/app/"})
		must(a.T, err)
	}
	set, err := a.Cloud.SSO.CreatePermissionSet("Developers")
	must(a.T, err)
	if result, err := a.Deploy("app", claims, nil, stacksim.Options{}); err != nil || !result.OK() {
		a.Fatal(err, result)
	}
	return set
}

// answer has an operation give what the simulator has no setting for.
func (a *account) answer(service, operation string, result object) {
	a.Cloud.Handle(service, operation, func(awssim.Request) (object, error) { return result, nil })
}

func (a *account) refuse(code string, refused func(awssim.Call) bool) {
	a.Cloud.Intercept(func(call awssim.Call) (fault awssim.Fault) {
		if refused(call) {
			fault.Code = code
		}
		return fault
	})
}

func (a *account) examine() (*Report, coverage.Gaps) {
	cfg := a.Cloud.Config("operator")
	found, err := installs.Read(a.Context(), cfg, cfg.Region)
	must(a.T, err)
	return Examine(a.Context(), cfg, found, a.regions)
}

var reading = regexp.MustCompile(`^(Get|List|Describe|Scan)`)

// want examines the account. The results that are not ok must match the patterns, one by one.
func (a *account) want(patterns ...string) *Report {
	a.Helper()
	report, gaps := a.examine()
	must(a.T, gaps.Err())
	var got []string
	for _, r := range report.Checks {
		if r.Status != OK {
			got = append(got, fmt.Sprintf("%s %s: %s %s", r.Status, r.Check, r.Message, r.Fix))
		}
		if r.Status == Finding && r.Fix == "" {
			a.Errorf("a finding has no fix: %+v", r)
		}
		if r.Status == OK && slices.ContainsFunc(report.Checks, func(other Result) bool { return other.Check == r.Check && other != r }) {
			a.Errorf("%s is ok, and also not", r.Check)
		}
	}
	if !slices.EqualFunc(patterns, got, func(pattern, line string) bool { return regexp.MustCompile("^" + pattern).MatchString(line) }) {
		a.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(patterns, "\n"))
	}
	for _, call := range a.Cloud.Calls() {
		if call.Caller == "operator" && !reading.MatchString(call.Operation) {
			a.Errorf("doctor made a change: %s", call)
		}
	}
	return report
}

func mapping(fields object) func(*account) {
	return func(a *account) {
		m := object{"UUID": "u", "State": "Enabled", "FunctionResponseTypes": []string{"ReportBatchItemFailures"}}
		maps.Copy(m, fields)
		a.answer("lambda", "ListEventSourceMappings", object{"EventSourceMappings": []object{m}})
	}
}

func redeployed(changes variables) func(*account) {
	return func(a *account) { a.redeploy(changes) }
}

func edited(edit func(*awssim.Function)) func(*account) {
	return func(a *account) { a.redeploy(nil, edit) }
}

func configured(edit func(*awssim.Settings)) func(*account) {
	return func(a *account) { a.Cloud.Configure(edit) }
}

func answering(service, operation string, result object) func(*account) {
	return func(a *account) { a.answer(service, operation, result) }
}

func narrowed(changes variables) func(*account) {
	return func(a *account) { a.deployClaims(); a.redeploy(changes) }
}

func TestEachFaultIsFoundAndNothingElse(t *testing.T) {
	const policies, targets = "POLICYLATCH_ALLOWED_POLICIES", "POLICYLATCH_ALLOWED_TARGETS"
	noInstance := []string{"not-made identity-center-key", "not-made identity-center-admin"}
	for name, c := range map[string]struct {
		spoil func(*account)
		want  []string
	}{
		"nothing":         {func(a *account) { a.deployClaims() }, nil},
		"another version": {redeployed(variables{"POLICYLATCH_VERSION": "9.0.0"}), []string{"finding version: The function is 9.0.0, and"}},
		"a failed update": {func(a *account) {
			a.regions = []string{"us-east-1"}
			a.answer("lambda", "GetFunctionConfiguration", object{
				"FunctionArn": a.ServiceToken, "Environment": object{"Variables": a.environment}, "LastUpdateStatus": "Failed", "LastUpdateStatusReason": "no code",
			})
		}, []string{"finding version: Lambda reports trouble with the function: no code"}},
		"another format": {redeployed(variables{"POLICYLATCH_FORMAT": "9"}), []string{"finding version: .* with format 9, .* do not run repair"}},
		"the first release": {func(a *account) {
			a.redeploy(variables{"POLICYLATCH_VERSION": unset, "POLICYLATCH_FORMAT": unset, "POLICYLATCH_QUEUE": unset}, func(f *awssim.Function) { f.RecursiveLoop = "" })
			a.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.CustomerKey = true })
		}, []string{"finding version: The function is 0.1.0", "finding recursive-loop: .* Deploy this release", "finding recursive-loop", "finding queue: The function has no queue", "finding identity-center-key"}},
		"an empty list":       {redeployed(variables{policies: ""}), []string{"finding allow-lists: .* set but empty", "not-made claims"}},
		"the smoke lists":     {redeployed(variables{policies: "arn:*:iam::aws:policy/AWSDenyAll", targets: "arn:*:iam::*:role/policylatch-smoke/*"}), []string{"note allow-lists: These are the trial lists"}},
		"smoke beside others": {redeployed(variables{policies: "arn:*:iam::aws:policy/AWSDenyAll", targets: "arn:*:iam::*:role/policylatch-smoke/*,arn:*:iam::*:role/app/*"}), []string{"note allow-lists: The trial lists' roles", "note allow-lists: AWSDenyAll"}},
		"no limit":            {redeployed(variables{policies: unset}), []string{"note allow-lists: Every policy is allowed"}},

		"a region that agrees": {func(a *account) {
			a.secondRegion(variables{"POLICYLATCH_TABLE": tableARN, policies: "arn:*:iam::aws:policy/AmazonSQS*, arn:*:iam::aws:policy/AmazonSNS*"})
		}, nil},
		"a region that differs": {func(a *account) {
			a.secondRegion(variables{"POLICYLATCH_TABLE": tableARN, "POLICYLATCH_VERSION": "9.0.0", "POLICYLATCH_FORMAT": "9", targets: "*"})
		}, []string{`finding regions: The function in eu-west-1 shares the table, and differs in version \(9.0.0\), format \(9\), AllowedTargets\.`}},
		"a second install's table": {func(a *account) { a.secondRegion(nil, "policylatch") }, []string{"finding one-table: The function in eu-west-1 uses another table"}},
		"an unused table": {func(a *account) {
			a.Cloud.EnableRegion("eu-west-1", awssim.OtherRegion{Tables: []string{"policylatch"}})
		}, []string{"finding one-table: There is a second table, arn:aws:dynamodb:eu-west-1:"}},
		"the table from before a restore": {func(a *account) {
			a.Cloud.DynamoDB.CreateTable("restored")
			a.redeploy(variables{"POLICYLATCH_TABLE": "restored"})
		}, []string{"finding one-table: There is a second table, " + tableARN}},

		"no table": {func(a *account) { a.Cloud.DynamoDB.DeleteTable(world.Table) },
			[]string{"finding table: The table does not exist", "not-made table-ttl", "not-made table-recovery", "not-made claims", "not-made schedule", "not-made identity-center-admin"}},
		"another account's table": {redeployed(variables{"POLICYLATCH_TABLE": strings.Replace(tableARN, "123456789012", management, 1)}),
			[]string{"finding one-table", "finding table: The table belongs to account " + management}},
		"a table made by hand": {func(a *account) {
			a.Cloud.Handle("dynamodb", "DescribeTable", func(r awssim.Request) (object, error) {
				if r.Region != "us-east-1" {
					return nil, awssim.ErrPass
				}
				return object{"Table": object{
					"TableStatus": "ARCHIVED", "Replicas": []object{{"RegionName": "eu-west-1"}},
					"KeySchema":            []object{{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "sk", "KeyType": "RANGE"}},
					"AttributeDefinitions": []object{{"AttributeName": "pk", "AttributeType": "S"}, {"AttributeName": "sk", "AttributeType": "N"}},
				}}, nil
			})
		}, []string{"finding table: .* ARCHIVED", "finding table: The table's keys", "finding table: The table has replicas", "finding table: .* not protected"}},
		"a restored table": {configured(func(s *awssim.Settings) { s.NoTTL, s.NoRecovery, s.NoDeletionProtection = true, true, true }),
			[]string{"finding table: .* --deletion-protection-enabled", "finding table-ttl: TTL is off", "finding table-recovery"}},
		"TTL on another attribute": {answering("dynamodb", "DescribeTimeToLive", object{"TimeToLiveDescription": object{"TimeToLiveStatus": "ENABLED", "AttributeName": "v"}}),
			[]string{`finding table-ttl: TTL is on the attribute "v"`}},

		"no destination":            {edited(func(f *awssim.Function) { f.OnFailure = "" }), []string{"finding on-failure: The on-failure destination is not"}},
		"another destination":       {edited(func(f *awssim.Function) { f.OnFailure = "arn:aws:sqs:us-east-1:123456789012:dead" }), []string{"finding on-failure: The on-failure destination is not"}},
		"events kept for six hours": {edited(func(f *awssim.Function) { f.MaxEventAge = 0 }), []string{"finding on-failure: Lambda keeps an event for longer"}},
		"no retries": {answering("lambda", "GetFunctionEventInvokeConfig", object{"MaximumRetryAttempts": 0, "MaximumEventAgeInSeconds": 3300,
			"DestinationConfig": object{"OnFailure": object{"Destination": "arn:aws:lambda:us-east-1:123456789012:function:policylatch-on-failure"}}}),
			[]string{"finding on-failure: Lambda makes fewer than two retries"}},
		"an on-failure function with other lists": {edited(func(f *awssim.Function) {
			if f.Name == installs.OnFailureFunction {
				f.Environment[policies] = "*"
			}
		}), []string{"finding on-failure: .* differs from the main one in AllowedPolicies"}},
		"no on-failure function": {func(a *account) {
			a.refuse("ResourceNotFoundException", func(call awssim.Call) bool { return call.Resource == installs.OnFailureFunction })
		}, []string{"finding on-failure: There is no function", "not-made recursive-loop"}},
		"a new account's concurrency": {configured(func(s *awssim.Settings) { s.AccountConcurrency = 10 }), []string{"finding concurrency: .* share a concurrency of 10"}},
		"little reserved concurrency": {edited(func(f *awssim.Function) { f.Concurrency = 2 }), []string{"finding concurrency: Function policylatch has a reserved concurrency of 2"}},
		"enough reserved concurrency": {edited(func(f *awssim.Function) { f.Concurrency = 50 }), nil},
		"throttled to nothing": {answering("lambda", "GetFunctionConcurrency", object{"ReservedConcurrentExecutions": 0}),
			[]string{"finding concurrency: .* never runs", "finding concurrency: Function policylatch-on-failure"}},
		"loop detection": {edited(func(f *awssim.Function) { f.RecursiveLoop = "Terminate" }), []string{"finding recursive-loop: .* --recursive-loop Allow", "finding recursive-loop"}},

		"no queue": {func(a *account) { a.Cloud.SQS.DeleteQueue(a.QueueURL) }, []string{"finding queue: .* does not exist"}},
		"a hasty queue with no mapping": {func(a *account) { a.Cloud.SQS.CreateQueue(awssim.Queue{Name: world.Queue, Retention: time.Minute}) },
			[]string{"finding queue: .* visibility timeout", "finding queue: The queue drops", "finding queue: No event source mapping"}},
		"a disabled mapping":  {configured(func(s *awssim.Settings) { s.MappingState = "Disabled" }), []string{"finding queue: .* is Disabled"}},
		"a filter":            {mapping(object{"FilterCriteria": object{"Filters": []object{{"Pattern": "{}"}}}}), []string{"finding queue: .* has a filter"}},
		"no partial failures": {mapping(object{"FunctionResponseTypes": nil}), []string{"finding queue: .* lacks ReportBatchItemFailures"}},
		"a batching window":   {mapping(object{"MaximumBatchingWindowInSeconds": 5}), []string{"finding queue: .* batching window"}},

		"a policy no longer allowed": {narrowed(variables{policies: "arn:*:iam::aws:policy/AmazonSNS*"}),
			[]string{"finding claims: AllowedPolicies does not cover .*/AmazonSQSFullAccess, so an update or delete of app/Set, app/Team may fail"}},
		"a boundary no longer allowed": {narrowed(variables{"POLICYLATCH_ALLOWED_BOUNDARIES": "none"}), []string{"finding claims: AllowedBoundaries .* app/Limit"}},
		"targets no longer allowed": {narrowed(variables{targets: "arn:*:iam::*:role/other/*,arn:*:iam::*:user/app/*"}),
			[]string{"finding claims: .*:group/app/team", "finding claims: .*:role/app/web", "finding claims: .*:permissionSet/"}},
		"permission sets switched off": {narrowed(variables{"POLICYLATCH_IDENTITY_CENTER_REGION": "none"}), []string{"finding claims: IdentityCenterRegion is none"}},

		"the wrong region": {redeployed(variables{"POLICYLATCH_IDENTITY_CENTER_REGION": "ap-south-1"}), append([]string{"finding identity-center-region: .* IdentityCenterRegion=us-east-1"}, noInstance...)},
		"a replica": {func(a *account) {
			a.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.ReplicaRegion = "ap-south-1" })
			a.redeploy(variables{"POLICYLATCH_IDENTITY_CENTER_REGION": "ap-south-1"})
		}, append([]string{"finding identity-center-region: .* IdentityCenterRegion=us-east-1"}, noInstance...)},
		"permission sets not enabled": {func(a *account) { a.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.PermissionSetsDisabled = true }) },
			[]string{"finding identity-center-key: .* update-instance --instance-arn arn:.* --permission-sets-enabled"}},
		"no instance": {func(a *account) { a.Cloud.SSO.DeleteInstance("person") }, append([]string{"finding identity-center-region: The account has no"}, noInstance...)},
		"a customer managed key": {func(a *account) { a.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.CustomerKey = true }) },
			[]string{"note identity-center-key: .* arn:aws:kms:.* was not checked"}},
		"a failed change of key": {answering("sso", "DescribeInstance", object{"EncryptionConfigurationDetails": object{"EncryptionStatus": "UPDATE_FAILED", "EncryptionStatusReason": "disabled"}}),
			[]string{"finding identity-center-key: .* failed: disabled"}},
		"a delegated administrator": {func(a *account) { a.deployClaims(); a.delegate() }, nil},
		"a plain member account": {func(a *account) {
			a.delegate()
			a.Cloud.Configure(func(s *awssim.Settings) { s.NotDelegated = true })
		}, []string{"finding identity-center-admin: .* not its delegated administrator"}},
		"a delegate's set in the management account": {func(a *account) { must(a.T, a.Cloud.SSO.Assign(a.deployClaims(), management)); a.delegate() },
			[]string{"finding identity-center-admin: .* those of app/Set"}},
		"the management account's own set": {func(a *account) { must(a.T, a.Cloud.SSO.Assign(a.deployClaims(), a.Cloud.Account)) },
			[]string{"note identity-center-admin: .* ProvisionManagementAccount=true"}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(a *account) {
				c.spoil(a)
				a.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.PageSize, b.ShortPages = 1, true })
				a.want(c.want...)
			})
		})
	}
}

func (a *account) delegate() {
	a.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.ManagementAccount = management })
}

func documentedActions(t *testing.T) (actions []string) {
	page, err := os.ReadFile("../../../docs/policies/doctor.json")
	must(t, err)
	var policy struct{ Statement []struct{ Action []string } }
	must(t, json.Unmarshal(page, &policy))
	for _, statement := range policy.Statement {
		actions = append(actions, statement.Action...)
	}
	return slices.Sorted(slices.Values(actions))
}

// Whichever call is denied, some check says that it was not made, and nothing becomes a finding.
func TestADeniedCallIsACheckNotMade(t *testing.T) {
	simulate(t, func(a *account) {
		a.deployClaims()
		a.delegate()
		a.want()
		operations, actions := map[string]bool{}, map[string]bool{}
		for _, call := range a.Cloud.Calls() {
			if call.Caller == "operator" {
				operations[call.Operation], actions[call.Service+":"+call.Operation] = true, true
			}
		}
		if called, documented := slices.Sorted(maps.Keys(actions)), documentedActions(t); !slices.Equal(called, documented) {
			a.Errorf("doctor calls\n%v\nand the manual's policy allows\n%v", called, documented)
		}
		for operation := range operations {
			first := true // The read of the install itself comes before the checks.
			a.refuse("AccessDeniedException", func(call awssim.Call) bool {
				if first {
					first = false
					return false
				}
				return call.Operation == operation
			})
			report, gaps := a.examine()
			if !gaps.Partial() || report.Count(NotMade) == 0 || report.Count(Finding) > 0 {
				a.Errorf("with %s denied: %v, %+v", operation, gaps, report.Checks)
			}
		}
	})
}

func TestAClosedRegionIsPassedOver(t *testing.T) {
	simulate(t, func(a *account) {
		a.Cloud.CloseRegionsExcept("us-east-1")
		if got := a.want().Checks[2].Message; !strings.Contains(got, "1 region searched") {
			a.Errorf("got %q", got)
		}
	})
}

func TestAnInvalidListHidesNoSetting(t *testing.T) {
	simulate(t, func(a *account) {
		a.redeploy(variables{"POLICYLATCH_ALLOWED_POLICIES": "ReadOnlyAccess"})
		lists := a.want("finding allow-lists: .*ReadOnlyAccess", "not-made claims").AllowLists
		if !slices.Equal(lists.Policies, []string{"ReadOnlyAccess"}) || len(lists.Targets) != 4 || len(lists.Boundaries) != 1 {
			a.Errorf("got %+v", lists)
		}
	})
}

func TestAnotherFailureIsAGapBesideAWholeReport(t *testing.T) {
	simulate(t, func(a *account) {
		a.refuse("ValidationException", func(call awssim.Call) bool { return call.Operation == "DescribeTimeToLive" })
		report, gaps := a.examine()
		if len(gaps) != 1 || !gaps.Partial() || gaps[0].What != "table-ttl" || report.Count(NotMade) != 1 || report.Count(OK) != len(checks)+len(identityCenterChecks)-1 {
			a.Errorf("got %v, %+v", gaps, report.Checks)
		}
	})
}
