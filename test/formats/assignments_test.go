package formats

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

const (
	prodAccount, devAccount = "010000000000", "020000000000"
	rulesFile               = "testdata/parked-3.json"
)

func (s *site) assignment(group, account string) awssim.Assignment {
	return awssim.Assignment{Set: set, Account: account, Kind: awssim.Group, Principal: s.Cloud.Directory.ID(awssim.Group, group)}
}

func (s *site) assign(account string, groups ...string) {
	for _, group := range groups {
		must(s.t, s.Cloud.SSO.AddAssignment(person, s.assignment(group, account)))
	}
}

func rule(unit string, groups ...any) map[string]any {
	return map[string]any{"PermissionSets": []any{set}, "OrganizationalUnits": []any{unit}, "Groups": groups}
}

// A rule is at rest, with one assignment that it made and one that it found. An exclusive rule
// has a delete running, and a Delete waits for the set. The recording's operations never end.
func TestRulesParkedInFormat3AreFinished(t *testing.T) {
	const ruleType = "PermissionSetAssignment"
	parkedStory{
		file:        rulesFile,
		environment: map[string]string{"POLICYLATCH_ALLOWED_ASSIGNMENTS": "*", "POLICYLATCH_RECONCILE_SCHEDULE": "rate(5 minutes)"},
		prepare: func(s *site) {
			s.Cloud.Org.Add(awssim.OrgAccount{ID: prodAccount, Unit: "Root/Prod"})
			s.Cloud.Org.Add(awssim.OrgAccount{ID: devAccount, Unit: "Root/Dev"})
			for _, group := range []string{"sre", "devs", "found", "vendor", "old"} {
				s.Cloud.Directory.AddGroup(group)
			}
			s.assign(prodAccount, "found")
			s.assign(devAccount, "vendor")
		},
		tell: func(s *site) {
			s.await(s.startCreate("Resting", ruleType, rule("Root/Prod", "sre", "found")))
			s.await(s.startCreate("Deleted", ruleType, rule("Root/Prod", "sre", "old")))
			s.Cloud.Intercept(func(call awssim.Call) awssim.Fault {
				if call.Operation == "DeleteAccountAssignment" {
					s.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.AssignmentTime = 10 * time.Minute })
				}
				return awssim.Fault{}
			})
			exclusive := rule("Root/Dev", "devs")
			exclusive["Exclusive"] = "true"
			s.startCreate("Exclusive", ruleType, exclusive)
			time.Sleep(10 * time.Second)
			s.startDelete("Deleted", "DELETE_IN_PROGRESS")
			time.Sleep(50 * time.Second)
		},
		restore: func(s *site) {
			s.assign(prodAccount, "sre", "old")
			s.assign(devAccount, "devs")
		},
		describe: func(s *site) (all []string) {
			for _, a := range s.Cloud.SSO.Assignments() {
				group, _ := s.Cloud.Directory.Get(a.Principal)
				all = append(all, fmt.Sprint(group.Name, " in ", map[string]string{prodAccount: "prod", devAccount: "dev"}[a.Account]))
			}
			slices.Sort(all)
			return all
		},
		resume: func(s *site) {
			s.is("once the parked events are answered", "devs in dev", "found in prod", "sre in prod")
			s.await(s.startDelete("Exclusive", "ROLLBACK_IN_PROGRESS"))
			s.is("after the exclusive rule's rollback", "found in prod", "sre in prod", "vendor in dev")
			must(s.t, s.Cloud.Org.Move(prodAccount, "Root/Dev"))
			must(s.t, s.Reconcile())
			s.settle()
			s.is("after a pass has followed the account", "found in prod", "vendor in dev")
			s.await(s.startDelete("Resting", "DELETE_IN_PROGRESS"))
			s.is("after the last Delete", "found in prod", "vendor in dev")
		},
	}.run(t)
}

// Each of these is work in flight that a later release must read.
func TestFormat3IsRecordedWithWorkInFlight(t *testing.T) {
	text, err := os.ReadFile(rulesFile)
	must(t, err)
	for _, mark := range []string{
		`"stage":"applied"`, `"stage":"applying"`, `"stage":"releasing"`, `"intent":"delete"`, `"operation":`, `"leaving":true`, `"pending":`,
		`"removed":`, `"excess":`, `"next":`, `"covered":`, `"asOf":`, "assigningUntil",
	} {
		if !strings.Contains(strings.ReplaceAll(string(text), `\"`, `"`), mark) {
			t.Errorf("the recording does not hold %s", mark)
		}
	}
}
