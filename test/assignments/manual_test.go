package assignments

import (
	"os"
	"regexp"
	"testing"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

func (s *story) deployPage(page string) {
	text, err := os.ReadFile("../../docs/" + page)
	s.must(err)
	template := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(text)[1]
	s.ended(s.Deploy("manual", string(template), nil, stacksim.Options{})).succeeds()
}

func (s *story) addOkta() {
	s.addAccount("pci-vault", "Root/Prod")
	for _, name := range []string{"okta-sre", "okta-developers"} {
		s.name(s.people, name, s.Cloud.Directory.AddGroup(name))
	}
}

var oktaInProd = list{
	"OnCall okta-sre prod-a", "OnCall okta-sre prod-b", "OnCall okta-sre prod-eu",
	"ReadOnly okta-sre prod-a", "ReadOnly okta-sre prod-b", "ReadOnly okta-sre prod-eu",
}

func TestTheManualsRuleDeploys(t *testing.T) {
	run(t, nil, func(s *story) {
		s.addOkta()
		s.deployPage("assignments.md")
		s.has(oktaInProd...)
	})
}

func TestTheManualsAutoRepairPutsItsPolicyBack(t *testing.T) {
	run(t, nil, func(s *story) {
		_, err := s.Cloud.IAM.Create(awssim.Principal{Kind: awssim.Role, Name: "ecsTaskRole"})
		s.must(err)
		s.deployPage("autorepair.md")
		s.must(s.Cloud.IAM.Detach("person", awssim.Role, "ecsTaskRole", sns))
		if s.goodPass(); len(s.Cloud.IAM.Attached(awssim.Role, "ecsTaskRole")) != 1 {
			t.Error("the policy is not back")
		}
	})
}

func TestTheExampleOrganisationDeploysAndDeletes(t *testing.T) {
	run(t, nil, func(s *story) {
		s.addOkta()
		for _, name := range []string{"OnCall", "ReadOnly"} {
			s.must(s.Cloud.SSO.DeletePermissionSet("person", name))
		}
		s.ended(s.DeployFile("access", "../../examples/organisation/access.yaml", map[string]string{"InstanceArn": s.Cloud.SSO.InstanceARN}, stacksim.Options{})).succeeds()
		for _, set := range s.Cloud.SSO.PermissionSets() {
			set, _ = s.Cloud.SSO.Get(set.ARN)
			s.name(s.sets, set.Name, set.ARN)
			if got := set.Accounts[s.accounts["prod-a"]].Policies; len(got) == 0 || len(got) != len(set.Policies) {
				t.Errorf("%s has %v in an account, of %v", set.Name, got, set.Policies)
			}
		}
		s.has(append(oktaInProd, "ReadOnly okta-developers dev")...)
		s.remove("access").succeeds()
		s.has()
	})
}
