package awssim_test

import (
	"context"
	"fmt"
	"net/url"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

func TestAnInlinePolicyHoldsBackADeletion(t *testing.T) {
	simulate(t, awssim.Behaviour{}, func(t *testing.T, c *awssim.Cloud, cfg aws.Config) {
		ctx, client, role, name := t.Context(), iam.NewFromConfig(cfg), new("App"), new("Extra")
		var seen []string
		c.Observe(func(change awssim.Change) {
			seen = append(seen, fmt.Sprint(change.Policy, " ", change.Inline, change.Added))
		})
		const document = `{"Sid": "a+b"}`
		must(client.PutRolePolicy(ctx, &iam.PutRolePolicyInput{RoleName: role, PolicyName: name, PolicyDocument: new(document)}))
		same(t, must(client.ListRolePolicies(ctx, &iam.ListRolePoliciesInput{RoleName: role})).PolicyNames, []string{"Extra"})
		encoded := *must(client.GetRolePolicy(ctx, &iam.GetRolePolicyInput{RoleName: role, PolicyName: name})).PolicyDocument
		same(t, encoded, "%7B%22Sid%22%3A%20%22a%2Bb%22%7D")
		same(t, must(url.PathUnescape(encoded)), document)
		holds(t, c.IAM.Delete("hand", awssim.Role, "App"), "must delete policies first")
		for _, want := range []string{"ok", "NoSuchEntity"} {
			same(t, code(client.DeleteRolePolicy(ctx, &iam.DeleteRolePolicyInput{RoleName: role, PolicyName: name})), want)
		}
		same(t, c.IAM.Delete("hand", awssim.Role, "App"), nil)
		same(t, seen, []string{"Extra true true", "Extra true false"})
	})
}

func TestInlineDeletionIsAuthorisedByARNAndTag(t *testing.T) {
	simulate(t, awssim.Behaviour{}, func(t *testing.T, c *awssim.Cloud, _ aws.Config) {
		tag := map[string]string{"team": "a"}
		users := map[string]awssim.Principal{"both": {Path: "/team/", Tags: tag}, "path": {Path: "/team/"}, "tag": {Tags: tag}}
		for name, user := range users {
			user.Kind, user.Name = awssim.User, name
			must(c.IAM.Create(user))
			same(t, c.IAM.PutInline(awssim.User, name, "Extra"), nil)
		}
		got := map[string]string{}
		asFunction(t, c, `"Action":"iam:DeleteUserPolicy","Resource":"arn:aws:iam::*:user/team/*","Condition":{"StringEquals":{"aws:ResourceTag/team":"a"}}`, func(ctx context.Context, cfg aws.Config) {
			for name := range users {
				got[name] = code(iam.NewFromConfig(cfg).DeleteUserPolicy(ctx, &iam.DeleteUserPolicyInput{UserName: &name, PolicyName: new("Extra")}))
			}
		})
		same(t, got, "map[both:ok path:AccessDenied tag:AccessDenied]")
	})
}
