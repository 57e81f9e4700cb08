package e2e

import (
	"io"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/policylatch/policylatch/handler"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
	installs "github.com/policylatch/policylatch/internal/spec/install"
)

// The first steps of docs/install.md, on the simulator: the provider has the
// environment and the role that samconfig.toml and template.yaml give it.
func TestSamconfigAllowsTheSmokeStack(t *testing.T) {
	config, err := os.ReadFile("../../samconfig.toml")
	must(t, err)
	parameters := map[string]string{"ExistingTable": world.Table}
	for _, override := range regexp.MustCompile(`(?m)^ +"(\w+)=(.*)",$`).FindAllStringSubmatch(string(config), -1) {
		parameters[override[1]] = override[2]
	}
	provider, err := installs.Evaluate(installs.Site{}, parameters)
	must(t, err)

	synctest.Test(t, func(t *testing.T) {
		w := world.New(world.Options{
			Environment: provider.Environment,
			NewHandler: func(config aws.Config, getenv func(string) string, logs io.Writer) awssim.Handler {
				return handler.New(config, getenv, logs)
			},
		})
		defer w.Close()
		must(t, w.Cloud.Enforce(provider.RolePolicy))

		result, err := w.DeployFile("smoke", "../../examples/smoke.yaml", nil, stacksim.Options{})
		must(t, err)
		if attached := w.Cloud.IAM.Attached(awssim.Role, result.After.Outputs["RoleName"]); !result.OK() || len(attached) != 2 {
			t.Fatalf("attached %v\n%s", attached, result)
		}
		result, err = w.Delete("smoke")
		if must(t, err); !result.OK() {
			t.Fatal(result)
		}
		if refused := w.Cloud.Refused(); len(refused) > 0 {
			t.Errorf("the role was refused:\n%s", strings.Join(refused, "\n"))
		}
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
