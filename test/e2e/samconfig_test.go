package e2e

import (
	"os"
	"regexp"
	"testing"
)

// SAM keeps a deployed stack's value only for a parameter that it is not given.
func TestAnUpgradeFromACheckoutOverridesNoParameter(t *testing.T) {
	config, err := os.ReadFile("../../samconfig.toml")
	must(t, err)
	if line := regexp.MustCompile(`(?m)^\s*parameter_overrides.*`).Find(config); line != nil {
		t.Errorf("samconfig.toml would reset an install's parameters: %s", line)
	}
}
