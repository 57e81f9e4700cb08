package awssim_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin"
	ssotypes "github.com/aws/aws-sdk-go-v2/service/ssoadmin/types"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

const first, second, third = "111111111111", "222222222222", "333333333333"

// devSet calls Identity Center about one permission set.
type devSet struct {
	*ssoadmin.Client
	instance, arn *string
}

// newDevSet makes a set that is in some accounts, and has since gained a policy.
func newDevSet(t *testing.T, c *awssim.Cloud, cfg aws.Config, accounts ...string) devSet {
	arn := must(c.SSO.CreatePermissionSet("Dev"))
	for _, account := range accounts {
		same(t, c.SSO.Assign(arn, account), nil)
	}
	time.Sleep(time.Minute)
	same(t, c.SSO.Attach("hand", arn, managed+policies[0]), nil)
	return devSet{ssoadmin.NewFromConfig(cfg), &c.SSO.InstanceARN, &arn}
}

func (s devSet) as(cfg aws.Config) devSet {
	return devSet{ssoadmin.NewFromConfig(once(cfg)), s.instance, s.arn}
}

func (s devSet) detach(ctx context.Context) (any, error) {
	return s.DetachManagedPolicyFromPermissionSet(ctx, &ssoadmin.DetachManagedPolicyFromPermissionSetInput{InstanceArn: s.instance, PermissionSetArn: s.arn, ManagedPolicyArn: new(managed + policies[0])})
}

// provision returns the status and reason, after a wait, for one account or for all.
func (s devSet) provision(ctx context.Context, account string, wait time.Duration) string {
	in := &ssoadmin.ProvisionPermissionSetInput{InstanceArn: s.instance, PermissionSetArn: s.arn, TargetType: "ALL_PROVISIONED_ACCOUNTS"}
	if account != "" {
		in.TargetType, in.TargetId = "AWS_ACCOUNT", &account
	}
	id := must(s.ProvisionPermissionSet(ctx, in)).PermissionSetProvisioningStatus.RequestId
	time.Sleep(wait)
	status := must(s.DescribePermissionSetProvisioningStatus(ctx, &ssoadmin.DescribePermissionSetProvisioningStatusInput{InstanceArn: s.instance, ProvisionPermissionSetRequestId: id})).PermissionSetProvisioningStatus
	return strings.TrimSpace(string(status.Status) + " " + aws.ToString(status.FailureReason))
}

func (s devSet) outdated(ctx context.Context) []string {
	return must(s.ListAccountsForProvisionedPermissionSet(ctx, &ssoadmin.ListAccountsForProvisionedPermissionSetInput{
		InstanceArn: s.instance, PermissionSetArn: s.arn, ProvisioningStatus: "LATEST_PERMISSION_SET_NOT_PROVISIONED"})).AccountIds
}

func holds(t *testing.T, got any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		t.Errorf("want %q in: %v", want, got)
	}
}

func TestAClosedAccountMayStopTheOthers(t *testing.T) {
	for stop, behind := range map[bool][]string{false: {second}, true: {second, third}} {
		simulate(t, awssim.Behaviour{StopAtFailedAccount: stop, ProvisionTime: time.Minute}, func(t *testing.T, c *awssim.Cloud, cfg aws.Config) {
			set := newDevSet(t, c, cfg, first, second, third)
			c.SSO.PutAccount(awssim.MemberAccount{ID: second, Closed: true})
			holds(t, set.provision(t.Context(), "", time.Minute), "manage your AWS account '"+second+"' takes longer than usual")
			same(t, set.outdated(t.Context()), behind)
			same(t, set.provision(t.Context(), third, 5*time.Second), "SUCCEEDED")
			same(t, set.outdated(t.Context()), []string{second})
		})
	}
}

func TestProvisioningOneAccountPutsTheSetThere(t *testing.T) {
	simulate(t, awssim.Behaviour{}, func(t *testing.T, c *awssim.Cloud, cfg aws.Config) {
		same(t, newDevSet(t, c, cfg).provision(t.Context(), first, time.Minute), "SUCCEEDED")
		set, _ := c.SSO.Get("Dev")
		same(t, []int{len(set.Accounts[first].Policies), set.AccountProvisionings}, "[1 1]")
	})
}

func TestAStaleListHidesAnOutdatedAccount(t *testing.T) {
	simulate(t, awssim.Behaviour{StaleFor: 10 * time.Second}, func(t *testing.T, c *awssim.Cloud, cfg aws.Config) {
		set, seen := newDevSet(t, c, cfg, first), map[int]bool{}
		for range 20 {
			seen[len(set.outdated(t.Context()))] = true
		}
		same(t, seen, "map[0:true 1:true]")
	})
}

func TestAStuckProvisioningNeverEnds(t *testing.T) {
	for keeps, want := range map[bool]string{false: "ok", true: "ConflictException"} {
		simulate(t, awssim.Behaviour{StuckProvisionings: 1, StuckKeepsConflicting: keeps, SSOConflicts: true}, func(t *testing.T, c *awssim.Cloud, cfg aws.Config) {
			set := newDevSet(t, c, cfg, first)
			same(t, []any{set.provision(t.Context(), "", 24*time.Hour), set.outdated(t.Context())}, "[IN_PROGRESS ["+first+"]]")
			same(t, code(set.detach(t.Context())), want)
		})
	}
}

func TestKeyFaultsComeWithAReason(t *testing.T) {
	simulate(t, awssim.Behaviour{KeyFault: awssim.KeyNotFound}, func(t *testing.T, c *awssim.Cloud, cfg aws.Config) {
		set := newDevSet(t, c, cfg)
		_, err := set.detach(t.Context())
		notFound, _ := errors.AsType[*ssotypes.ResourceNotFoundException](err)
		same(t, notFound.Reason, awssim.KeyNotFound)
		for fault, want := range map[string]string{awssim.KeyDisabled: "ValidationException", awssim.KeyThrottled: "ThrottlingException"} {
			c.SetBehaviour(func(b *awssim.Behaviour) { b.KeyFault = fault })
			same(t, code(set.detach(t.Context())), want)
		}
	})
}

// asFunction runs do in a function whose role has all of Identity Center, and one more statement.
func asFunction(t *testing.T, c *awssim.Cloud, statement string, do func(context.Context, aws.Config)) {
	same(t, c.Enforce([]byte(`{"Statement":[{"Effect":"Allow","Action":"sso:*","Resource":"*"},{"Effect":"Allow","Resource":"*",`+statement+`}]}`)), nil)
	register(c, awssim.Function{Name: "f"}, func(ctx context.Context, cfg aws.Config, _ []byte) error { do(ctx, cfg); return nil })
	invoke(t, c, "f")
}

func TestACustomerKeyNeedsDecrypt(t *testing.T) {
	for via, want := range map[string]string{"sso.*.amazonaws.com": "ok", "s3.*.amazonaws.com": "AccessDeniedException"} {
		simulate(t, awssim.Behaviour{CustomerKey: true}, func(t *testing.T, c *awssim.Cloud, cfg aws.Config) {
			set := newDevSet(t, c, cfg)
			asFunction(t, c, `"Action":"kms:Decrypt","Condition":{"StringLike":{"kms:ViaService":"`+via+`"}}`, func(ctx context.Context, cfg aws.Config) {
				same(t, code(set.as(cfg).detach(ctx)), want)
			})
		})
	}
}

func TestTheManagementAccountTakesTheCallersPermissions(t *testing.T) {
	const own = "123456789012"
	for action, want := range map[string]string{"iam:*": "SUCCEEDED", "iam:Get*": "FAILED Received a 403 status error: Access denied by IAM."} {
		simulate(t, awssim.Behaviour{ManagementAccount: own}, func(t *testing.T, c *awssim.Cloud, cfg aws.Config) {
			set := newDevSet(t, c, cfg, first, own)
			asFunction(t, c, `"Action":"`+action+`"`, func(ctx context.Context, cfg aws.Config) { holds(t, set.as(cfg).provision(ctx, "", time.Minute), want) })
		})
	}
}

func TestADelegatedAdministratorCannotChangeASetInTheManagementAccount(t *testing.T) {
	simulate(t, awssim.Behaviour{ManagementAccount: first}, func(t *testing.T, c *awssim.Cloud, cfg aws.Config) {
		set := newDevSet(t, c, cfg, first, second)
		same(t, *must(set.ListInstances(t.Context(), nil)).Instances[0].OwnerAccountId, first)
		_, err := set.detach(t.Context())
		holds(t, err, "explicit deny in a resource-based policy")
		same(t, c.SSO.Unassign("Dev", first), nil)
		same(t, code(set.detach(t.Context())), "ok")
	})
}

func TestAReplicaListsTheInstanceAndADeletedOneIsDenied(t *testing.T) {
	simulate(t, awssim.Behaviour{ReplicaRegion: "eu-west-1"}, func(t *testing.T, c *awssim.Cloud, cfg aws.Config) {
		set := newDevSet(t, c, cfg, first)
		cfg.Region = "eu-west-1"
		same(t, *must(set.as(cfg).ListInstances(t.Context(), nil)).Instances[0].PrimaryRegion, "us-east-1")
		same(t, code(set.as(cfg).detach(t.Context())), "ValidationException")
		c.SSO.DeleteInstance("hand")
		same(t, []any{code(set.detach(t.Context())), len(must(set.ListInstances(t.Context(), nil)).Instances)}, "[AccessDeniedException 0]")
	})
}
