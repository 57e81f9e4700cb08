package awssim_test

import (
	"context"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

func TestADeprecatedPolicyStaysButCannotComeBack(t *testing.T) {
	for reattaches, want := range map[bool]string{false: "NoSuchEntity", true: "ok"} {
		simulate(t, awssim.Behaviour{DeprecatedReattaches: reattaches}, func(t *testing.T, c *awssim.Cloud, cfg aws.Config) {
			same(t, []any{attach(t.Context(), cfg, "App", policies[0]), c.IAM.Deprecate(managed + policies[0])}, "[ok <nil>]")
			same(t, attach(t.Context(), cfg, "App", policies[0]), want)
			same(t, c.IAM.Detach("hand", awssim.Role, "App", managed+policies[0]), nil)
			same(t, attach(t.Context(), cfg, "App", policies[0]), "NoSuchEntity")
		})
	}
}

func TestARenamedUserKeepsItsIDAndPolicies(t *testing.T) {
	simulate(t, awssim.Behaviour{}, func(t *testing.T, c *awssim.Cloud, cfg aws.Config) {
		old, client := must(c.IAM.Create(awssim.Principal{Kind: awssim.User, Name: "old"})), iam.NewFromConfig(cfg)
		same(t, []error{c.IAM.Attach("hand", awssim.User, "old", managed+policies[0]), c.IAM.Rename(awssim.User, "old", "new", "")}, "[<nil> <nil>]")
		same(t, code(client.GetUser(t.Context(), &iam.GetUserInput{UserName: new("old")})), "NoSuchEntity")
		same(t, *must(client.GetUser(t.Context(), &iam.GetUserInput{UserName: new("new")})).User.UserId, old.ID)
		same(t, c.IAM.Attached(awssim.User, "new"), []string{managed + policies[0]})
		holds(t, c.IAM.Rename(awssim.Role, "App", "Other", ""), "cannot be renamed")
	})
}

func TestWritesShareABucketAndEachReadHasItsOwn(t *testing.T) {
	simulate(t, awssim.Behaviour{IAMRateLimit: true, Latency: time.Microsecond}, func(t *testing.T, _ *awssim.Cloud, cfg aws.Config) {
		ctx, client, served := t.Context(), iam.NewFromConfig(cfg), map[string]int{}
		for range 2 {
			for range 20 {
				served["write "+attach(ctx, cfg, "App", policies[0])]++
				served["write "+code(client.PutRolePermissionsBoundary(ctx, &iam.PutRolePermissionsBoundaryInput{RoleName: new("App"), PermissionsBoundary: new(managed + policies[0])}))]++
				served["get "+code(client.GetRole(ctx, &iam.GetRoleInput{RoleName: new("App")}))]++
				served["list "+code(client.ListAttachedRolePolicies(ctx, &iam.ListAttachedRolePoliciesInput{RoleName: new("App")}))]++
			}
			time.Sleep(time.Second)
		}
		same(t, served, "map[get Throttling:10 get ok:30 list Throttling:10 list ok:30 write Throttling:74 write ok:6]")
	})
}

func TestArnLikeGoesFieldByField(t *testing.T) {
	for _, test := range []struct {
		pattern string
		strict  bool
		want    string
	}{
		{"*", false, "ok"}, {"*", true, "AccessDenied"}, {"arn:*:iam::*:policy/*", true, "ok"}, {"arn:*:*:*:*:*", true, "ok"},
		{"*:aws:policy/*:*:*:*", false, "AccessDenied"},
	} {
		simulate(t, awssim.Behaviour{BareStarMatchesNoARN: test.strict}, func(t *testing.T, c *awssim.Cloud, _ aws.Config) {
			asFunction(t, c, `"Action":"iam:*","Condition":{"ArnLike":{"iam:PolicyARN":"`+test.pattern+`"}}`, func(ctx context.Context, cfg aws.Config) {
				same(t, test.pattern+" "+attach(ctx, cfg, "App", policies[0]), test.pattern+" "+test.want)
			})
		})
	}
}
