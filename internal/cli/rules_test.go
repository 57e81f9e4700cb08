package cli

import (
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/cfnapi"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

// organised is a story with the set OnCall, the groups sre and vendor, and an account in each of Root/A and Root/B.
type organised struct {
	story
	a, b, sre, vendor string
}

func organise(t *testing.T, steps func(organised)) {
	synctest.Test(t, func(t *testing.T) {
		s := story{world.New(world.Options{MaxEventAge: 3300 * time.Second, Install: map[string]string{"AllowedAssignments": "*", "AllowedTargets": "*"}}), t}
		defer s.Close()
		_, err := s.Cloud.SSO.CreatePermissionSet("OnCall")
		s.must(err)
		steps(organised{s, s.Cloud.Org.AddAccount("a", "Root/A"), s.Cloud.Org.AddAccount("b", "Root/B"), s.Cloud.Directory.AddGroup("sre"), s.Cloud.Directory.AddGroup("vendor")})
	})
}

const onCall = "PermissionSetAssignment; PermissionSets: [OnCall], "

func (o organised) has(group, account string) awssim.Assignment {
	return awssim.Assignment{Set: "OnCall", Kind: awssim.Group, Principal: group, Account: account}
}

func TestAnAccountThatMovesBetweenRulesKeepsItsAccess(t *testing.T) {
	organise(t, func(o organised) {
		o.deploy("first", onCall+"Groups: [sre], OrganizationalUnits: [Root/A]")
		o.deploy("second", onCall+"Groups: [sre], OrganizationalUnits: [Root/B], Exclusive: true")
		role := o.Cloud.SSO.Role("OnCall", o.a)
		o.must(o.Cloud.Org.Move(o.a, "Root/B"))
		o.want("repair --yes", 0, "2 done")
		o.want("drift", 0)
		if o.Cloud.SSO.Role("OnCall", o.a) != role || o.Cloud.Count("sso", "DeleteAccountAssignment", "") > 0 {
			t.Error("the assignment was deleted on the way")
		}
		o.must(o.Cloud.Org.DeleteUnit("Root/A"))
		o.want("drift", 2, "the unit ou-", "does not exist")
	})
}

func TestRepairOfAssignmentsKeepsToItsLimits(t *testing.T) {
	organise(t, func(o organised) {
		o.deploy("s", onCall+"Groups: [sre], Accounts: [a, b], Exclusive: true, MaxRemovals: 1")
		o.must(o.Cloud.SSO.AddAssignment("person", o.has(o.vendor, o.a)), o.Cloud.SSO.AddAssignment("person", o.has(o.vendor, o.b)))
		o.want("repair --yes", 2, "MaxRemovals is 1")
		o.must(o.Cloud.SSO.RemoveAssignment("person", o.has(o.vendor, o.b)), o.Cloud.SSO.RemoveAssignment("person", o.has(o.sre, o.b)))
		o.want("repair --yes --claims-only", 2, "may lack a claim", "1 done")
		o.must(o.Cloud.SSO.RemoveAssignment("person", o.has(o.sre, o.b)))
		time.Sleep(time.Hour)
		t.Setenv("POLICYLATCH_ALLOWED_ASSIGNMENTS", "OnCall:group/sre:"+o.a)
		o.want("repair --yes --table policylatch", 2, "AllowedAssignments does not cover OnCall:group/sre:"+o.b, "outside AllowedAssignments")
		if !o.Cloud.SSO.Assigned(o.has(o.vendor, o.a)) || o.Cloud.SSO.Assigned(o.has(o.sre, o.b)) {
			t.Errorf("got %v", o.Cloud.SSO.Assignments())
		}
	})
}

func TestALostRuleGrantsNothingToAGroupMadeAnew(t *testing.T) {
	organise(t, func(o organised) {
		o.deploy("s", onCall+"Groups: [sre], Accounts: [a]")
		o.restore(nil)
		remade, err := o.Cloud.Directory.Remake(o.sre)
		o.must(err)
		o.want("repair --yes", 2, "group/sre was made after")
		if o.want("repair --yes", 2); o.Cloud.SSO.Assigned(o.has(remade, o.a)) {
			t.Error("the new group got the set")
		}
	})
}

func TestARebuiltRuleFollowsTheOrganisationAgain(t *testing.T) {
	organise(t, func(o organised) {
		o.deploy("s", onCall+"Groups: [sre], OrganizationalUnits: [Root/A]")
		o.restore(nil)
		o.want("repair --yes", 0, "1 done")
		o.want("doctor", 0, "No pass has ended")
		time.Sleep(time.Hour)
		o.want("doctor", 2, "enable-rule")
		o.must(o.Cloud.Org.Move(o.b, "Root/A"))
		o.must(o.Reconcile())
		time.Sleep(5 * time.Minute)
		o.want("doctor", 0, "The last pass ended well")
		o.want("history permission-set/OnCall", 0, "group/sre in "+o.b, "the scheduled pass: the account came under the rule")

		o.Cloud.Intercept(func(call awssim.Call) (fault awssim.Fault) {
			if call.Service == "organizations" && call.Caller != operator {
				fault.Code = "AccessDeniedException"
			}
			return fault
		})
		o.must(o.Reconcile())
		time.Sleep(5 * time.Minute)
		o.want("doctor", 2, "The last pass, at", "failed")
	})
}

func TestReleasingTwoRulesDeletesWhatTheyShared(t *testing.T) {
	for flag, stays := range map[string]bool{"--detach": false, "--leave": true} {
		organise(t, func(o organised) {
			for _, name := range []string{"one", "two"} {
				o.deploy(name, onCall+"Groups: [sre], OrganizationalUnits: [Root/A]")
				stack, _ := o.Cloud.Stacks.Get(name)
				o.Cloud.Stacks.Remove(stack.ID)
			}
			o.want("release --yes one/A two/A "+flag, 0, "2 done")
			if o.want("drift", 0, "0 claims"); o.Cloud.SSO.Assigned(o.has(o.sre, o.a)) != stays {
				t.Errorf("%s: got %v", flag, o.Cloud.SSO.Assignments())
			}
		})
	}
}

func TestAHoldStopsAutoRepairUntilItIsLifted(t *testing.T) {
	organise(t, func(o organised) {
		o.makeRole("app")
		o.want("hold role/app", 1, "nothing claims role/app")
		o.deploy("s", "PolicyArn: ReadOnlyAccess, AutoRepair: true")
		o.want("hold role/app --reason INC-42", 0)
		o.must(o.Cloud.IAM.Detach("person", awssim.Role, "app", managed+"ReadOnlyAccess"))
		pass := func() { o.must(o.Reconcile()); time.Sleep(5 * time.Minute) }
		pass()
		for line, code := range map[string]int{"status": 0, "status role/app": 0, "drift": 2, "repair --yes": 2, "doctor": 0} {
			o.want(line, code, "INC-42")
		}
		o.wantAttached("app")
		o.want("hold role/app --lift", 0, "lifted")
		for range 5 {
			pass()
			_ = o.Cloud.IAM.Detach("person", awssim.Role, "app", managed+"ReadOnlyAccess") // It is not there once AutoRepair has given up.
		}
		o.want("status role/app", 0, "given up")
		o.want("repair --yes", 0, "1 done")
		if r := o.want("status role/app", 0); strings.Contains(r.stdout, "given up") {
			t.Error(r.stdout)
		}
	})
}

// Whatever is assigned, and however it is named, the imported rules cover exactly that.
func TestAnImportOfAssignmentsChangesNoAccess(t *testing.T) {
	names := []string{"a, b", " padded", "0123", "no", "${X}", "équipe", "11111111-2222-3333-4444-555555555555", "twin", "twin", "a/b"}
	for seed := range uint64(4) {
		organise(t, func(o organised) {
			random := rand.New(rand.NewPCG(seed, 0))
			_, err := o.Cloud.SSO.CreatePermissionSet("Other")
			o.must(err)
			accounts, groups := []string{o.a, o.b}, []string{o.sre}
			for i, name := range names {
				accounts = append(accounts, o.Cloud.Org.AddAccount(name, []string{"Root/A", "Root/A/Eu", "Root/B"}[i%3]))
				if i < 7 {
					groups = append(groups, o.Cloud.Directory.AddGroup(name))
				}
			}
			for _, set := range []string{"OnCall", "Other"} {
				for _, group := range groups {
					share := random.Float64()*1.6 - 0.3
					for _, account := range accounts {
						if random.Float64() < share {
							o.must(o.Cloud.SSO.AddAssignment("person", awssim.Assignment{Set: set, Kind: awssim.Group, Principal: group, Account: account}))
						}
					}
				}
			}
			template := o.want("import --assignments * "+[]string{"", "--by-ou"}[seed%2], 0).stdout
			var parsed struct {
				Metadata map[string]map[string]map[string][]string `yaml:"Metadata"`
			}
			o.must(yaml.Unmarshal([]byte(template), &parsed))
			o.Setenv("POLICYLATCH_ALLOWED_ASSIGNMENTS", strings.Join(parsed.Metadata["policylatch"]["Needs"]["AllowedAssignments"], ","))
			o.Cloud.SSO.ObserveAssignments(func(c awssim.AssignmentChange) { t.Errorf("seed %d changed %+v", seed, c) })
			if result, err := o.Deploy("adopted", template, nil, stacksim.Options{}); err != nil || !result.OK() {
				t.Fatalf("seed %d: %v\n%s\n%s", seed, err, result, template)
			}
			o.want("import --assignments *", 0, "There is nothing to import")
		})
	}
}

func TestASelftestOfAnAssignmentCanFailAndNamesNobody(t *testing.T) {
	organise(t, func(o organised) {
		defer cfnapi.Serve(o.Cloud, o.Engine, cfnapi.Options{}).Wait()
		o.Cloud.SSO.FailAssignments(o.a, awssim.InternalFailure)
		r := o.want("selftest --yes --story assignment --group sre --account a", 2, "could not be created", "Every stack was deleted")
		if strings.Contains(r.stdout, "sre") || strings.Contains(r.stdout, o.a) {
			t.Error(r.stdout)
		}
	})
}
