package stackwalk_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/engine/stackwalk"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

type account struct {
	*world.World
	t *testing.T
}

func inAccount(t *testing.T, options world.Options, story func(a account)) {
	synctest.Test(t, func(t *testing.T) {
		a := account{world.New(options), t}
		defer a.Close()
		_, err := a.Cloud.IAM.Create(awssim.Principal{Kind: awssim.Role, Name: "app"})
		a.must(err)
		story(a)
	})
}

func (a account) must(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}

func (a account) deploy(stack, properties string, options stacksim.Options) {
	a.t.Helper()
	kind := map[bool]string{false: "Role", true: "PermissionSet"}[strings.Contains(properties, "PermissionSet")]
	result, err := a.Deploy(stack, "Resources: {A: {Type: 'Custom::"+kind+"PolicyAttachment', Properties: {ServiceToken: x, "+properties+"}}}", nil, options)
	if a.must(err); result.OK() == options.FailAtEnd {
		a.t.Fatal(result)
	}
	time.Sleep(time.Minute)
}

// want walks the stacks, and compares what each of our resources declares.
func (a account) want(want ...string) {
	a.t.Helper()
	ctx, cfg := a.t.Context(), retry.Configure(a.Cloud.Config("walk"))
	walker := stackwalk.Walker{Client: cloudformation.NewFromConfig(cfg)}
	specs := stackwalk.NewSpecs(iam.NewFromConfig(cfg), ssoadmin.NewFromConfig(cfg), nil, nil)
	ids, err := walker.Stacks(ctx, []string{a.Cloud.Region}, func(_ string, err error) error { return err })
	a.must(err)
	var got []string
	for _, id := range ids {
		resources, err := walker.Resources(ctx, id)
		a.must(err)
		deployed, err := walker.Properties(ctx, slices.DeleteFunc(resources, func(r stackwalk.Resource) bool { return !r.Ours() }))
		a.must(err)
		for _, d := range deployed {
			spec, err := specs.Of(ctx, d)
			if _, ok := errors.AsType[stackwalk.Unrecoverable](err); ok {
				got = append(got, fmt.Sprint(d.Owner, ": ", err))
				continue
			}
			a.must(err)
			got = append(got, fmt.Sprint(d.Owner, " ", spec.Policies[0].Name(), " ", spec.IfAlreadyAttached))
		}
	}
	if !slices.Equal(got, want) {
		a.t.Errorf("got %q, want %q", got, want)
	}
}

func TestThePropertiesAreThoseThatTookEffect(t *testing.T) {
	for _, form := range []stacksim.ReplacementRollback{stacksim.DeleteNewID, stacksim.UpdateNamingOldID, stacksim.UpdateNamingNewID} {
		options := world.Options{Stacks: stacksim.Config{ReplacementRollback: form}, Cloud: awssim.Options{Behaviour: awssim.Behaviour{PageSize: 3, ShortPages: true}}}
		inAccount(t, options, func(a account) {
			a.deploy("app", "RoleName: app, PolicyArn: ReadOnlyAccess", stacksim.Options{})
			a.deploy("app", "RoleName: app, PolicyArn: ReadOnlyAccess, IfAlreadyAttached: Adopt", stacksim.Options{})
			a.want("app/A ReadOnlyAccess Adopt")
			a.deploy("app", "RoleName: app, PolicyArn: SecurityAudit", stacksim.Options{FailAtEnd: true})
			a.want("app/A ReadOnlyAccess Adopt")
			a.deploy("app", "RoleName: app, PolicyArn: ReadOnlyAccess, IfAlreadyAttached: Fail", stacksim.Options{FailAtEnd: true})
			a.want("app/A ReadOnlyAccess Adopt")
			a.deploy("app", "RoleName: app, PolicyArn: SecurityAudit", stacksim.Options{})
			a.want("app/A SecurityAudit Keep")
			_, err := a.Delete("app")
			a.must(err)
			a.want()
		})
	}
}

func TestPropertiesThatCannotBeTrusted(t *testing.T) {
	inAccount(t, world.Options{}, func(a account) {
		a.deploy("hidden", "RoleName: app, PolicyArn: ReadOnlyAccess, Except: ['****']", stacksim.Options{})
		a.deploy("long", "RoleName: app, PolicyArn: ReadOnlyAccess, IfAlreadyAttached: Adopt", stacksim.Options{})
		a.deploy("long", "RoleName: app, PolicyArn: ReadOnlyAccess, Trigger: "+strings.Repeat("x", 200), stacksim.Options{})
		a.deploy("trigger", "RoleName: app, PolicyArn: ReadOnlyAccess, Trigger: '****'", stacksim.Options{})
		a.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.EventPropertiesLimit = 200 })
		a.want("hidden/A: the stack's events hide the value of its property Except",
			"long/A: the stack's events hold only part of its properties", "trigger/A ReadOnlyAccess Keep")
	})
}

func TestEachPermissionSetIsDescribedOnce(t *testing.T) {
	inAccount(t, world.Options{}, func(a account) {
		var want []string
		for i := range 5 {
			_, err := a.Cloud.SSO.CreatePermissionSet(fmt.Sprint("Set", i))
			a.must(err)
			a.deploy(fmt.Sprint("s", i), fmt.Sprint("PolicyArn: ReadOnlyAccess, PermissionSetName: Set", i), stacksim.Options{})
			want = append(want, fmt.Sprintf("s%d/A ReadOnlyAccess Keep", i))
		}
		a.want(want...)
		described := slices.DeleteFunc(a.Cloud.Calls(), func(c awssim.Call) bool { return c.Caller != "walk" || c.Operation != "DescribePermissionSet" })
		if len(described) != 5 {
			t.Errorf("got %v", described)
		}
	})
}
