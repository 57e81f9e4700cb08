package e2e

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

// The steps of docs/tutorial.md on the simulator, with the environment and the
// role that its commands give the provider. The cdk package tests its CDK app.
func TestTheTutorialOnTheSimulator(t *testing.T) {
	role := regexp.MustCompile(`--path (\S+) --role-name (\S+)`).FindStringSubmatch(section(t, "tutorial.md", "2. Make the role"))
	orders := codeBlocks(t, "tutorial.md", "5. Attach a policy", "yaml")[0]
	for _, heading := range []string{"Install with SAM", "Install with plain CloudFormation"} {
		provider := evaluateTemplate(t, overrides(t, "tutorial.md", heading))
		synctest.Test(t, func(t *testing.T) {
			w := world.New(world.Options{Environment: provider.Environment})
			defer w.Close()
			must(t, w.Cloud.Enforce(provider.RolePolicy))
			_, err := w.Cloud.IAM.Create(awssim.Principal{Kind: awssim.Role, Path: role[1], Name: role[2]})
			must(t, err)
			want := func(step string, ok bool, result stacksim.Result, policies ...string) {
				t.Helper()
				if got := w.Cloud.IAM.Attached(awssim.Role, role[2]); !ok || !slices.Equal(got, policies) {
					t.Fatalf("%s, %s: the role has %v\n%s", heading, step, got, result)
				}
			}
			const topics = "arn:aws:iam::aws:policy/AmazonSNSReadOnlyAccess"

			result, err := w.Deploy("orders", orders, nil, stacksim.Options{})
			must(t, err)
			want("attach", result.OK(), result, topics)

			result, err = w.Deploy("orders", strings.ReplaceAll(orders, "AmazonSNSReadOnlyAccess", "AdministratorAccess"), nil, stacksim.Options{})
			must(t, err)
			want("a policy off the list", !result.OK() && strings.Contains(result.Reason, "AllowedPolicies"), result, topics)

			result, err = w.Delete("orders")
			must(t, err)
			want("clean up", result.OK(), result)
		})
	}
}

// SAM keeps a deployed stack's value only for a parameter that it is not given.
func TestAnUpgradeFromACheckoutOverridesNoParameter(t *testing.T) {
	config, err := os.ReadFile("../../samconfig.toml")
	must(t, err)
	if line := regexp.MustCompile(`(?m)^\s*parameter_overrides.*`).Find(config); line != nil {
		t.Errorf("samconfig.toml would reset an install's parameters: %s", line)
	}
}
