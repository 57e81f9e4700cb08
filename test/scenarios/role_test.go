package scenarios

import (
	"cmp"
	"maps"
	"testing"

	"github.com/policylatch/policylatch/internal/spec/install"
)

// install evaluates template.yaml: it sets the function's environment, beneath
// any that the story gave, and returns the policy of the function's role.
func (s *setup) install(t *testing.T) []byte {
	site := install.Site{Partition: s.Cloud.Partition, Account: cmp.Or(s.Cloud.Account, account), Region: cmp.Or(s.Cloud.Region, "us-east-1")}
	parameters := map[string]string{"IdentityCenterRegion": cmp.Or(s.Cloud.SSORegion, site.Region)}
	maps.Copy(parameters, s.Provider)
	provider, err := install.Evaluate(site, parameters)
	if err != nil {
		t.Fatal(err)
	}
	maps.Copy(provider.Environment, s.Environment)
	s.Environment = provider.Environment
	return provider.RolePolicy
}
