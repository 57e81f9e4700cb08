package awssim_test

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

func TestThreeProvisioningsAtOnce(t *testing.T) {
	for limit, later := range map[awssim.ProvisioningLimit]string{awssim.ThreeCalls: "ok", awssim.ThreeUnfinished: "ThrottlingException"} {
		simulate(t, awssim.Behaviour{ProvisioningLimit: limit}, func(t *testing.T, c *awssim.Cloud, cfg aws.Config) {
			set := newDevSet(t, c, cfg, first)
			start := func() string {
				return code(set.ProvisionPermissionSet(t.Context(), &ssoadmin.ProvisionPermissionSetInput{InstanceArn: set.instance, PermissionSetArn: set.arn, TargetType: "ALL_PROVISIONED_ACCOUNTS"}))
			}
			var calls sync.WaitGroup
			codes := make([]string, 4)
			for i := range codes {
				calls.Go(func() { codes[i] = start() })
			}
			calls.Wait()
			slices.Sort(codes)
			same(t, codes, "[ThrottlingException ok ok ok]")
			time.Sleep(time.Second)
			same(t, start(), later)
			time.Sleep(2 * time.Second)
			same(t, start(), "ok")
		})
	}
}

func TestWhichAccountsAreOutdated(t *testing.T) {
	simulate(t, awssim.Behaviour{ClosedNotOutdated: true, ChangedBackIsLatest: true, ClosedIsTakingLonger: true}, func(t *testing.T, c *awssim.Cloud, cfg aws.Config) {
		set := newDevSet(t, c, cfg, first, second)
		c.SSO.PutAccount(awssim.MemberAccount{ID: second, Closed: true})
		same(t, set.outdated(t.Context()), []string{first})
		must(set.detach(t.Context()))
		same(t, set.outdated(t.Context()), []string{})
		holds(t, set.provision(t.Context(), "", time.Minute), "is taking longer than usual")
	})
}

func TestAClosedRegionLeavesGlobalServicesOpen(t *testing.T) {
	simulate(t, awssim.Behaviour{AuthorizationDetailsTime: 10 * time.Second}, func(t *testing.T, c *awssim.Cloud, cfg aws.Config) {
		c.CloseRegionsExcept(c.Region)
		in := &lambda.GetFunctionConfigurationInput{FunctionName: new("f")}
		same(t, code(lambda.NewFromConfig(cfg).GetFunctionConfiguration(t.Context(), in)), "ResourceNotFoundException")
		cfg.Region = "eu-west-1"
		_, err := lambda.NewFromConfig(cfg).GetFunctionConfiguration(t.Context(), in)
		holds(t, err, "arn:aws:lambda:eu-west-1:123456789012:function:f with an explicit deny in a service control policy")
		start := time.Now()
		must(iam.NewFromConfig(cfg).GetAccountAuthorizationDetails(t.Context(), nil))
		same(t, time.Since(start).Round(time.Second), "10s")
	})
}

func TestAnInstanceElsewhereWithoutPermissionSets(t *testing.T) {
	simulate(t, awssim.Behaviour{PermissionSetsDisabled: true}, func(t *testing.T, c *awssim.Cloud, cfg aws.Config) {
		ctx, here := t.Context(), ssoadmin.NewFromConfig(cfg)
		same(t, *must(here.DescribeInstance(ctx, &ssoadmin.DescribeInstanceInput{InstanceArn: &c.SSO.InstanceARN})).PermissionSetsEnabled, false)
		same(t, code(here.ListPermissionSets(ctx, &ssoadmin.ListPermissionSetsInput{InstanceArn: &c.SSO.InstanceARN})), "ValidationException")
		cfg.Region = "eu-west-1"
		there := ssoadmin.NewFromConfig(cfg)
		same(t, len(must(there.ListInstances(ctx, nil)).Instances), 0)
		same(t, *must(there.ListInstances(ctx, &ssoadmin.ListInstancesInput{RegionScope: "ALL_REGIONS"})).Instances[0].PrimaryRegion, c.Region)
	})
}
