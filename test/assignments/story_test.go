package assignments

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/engine/provider"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

type (
	object    = map[string]any
	resources = map[string]object
	list      = []string
)

// story is a small organisation: prod-a and prod-b in Root/Prod, prod-eu in Root/Prod/Eu, and dev
// in Root/Dev. It spells an assignment as "SET PRINCIPAL ACCOUNT", by their names.
type story struct {
	*world.World
	t        *testing.T
	accounts map[string]string
	sets     map[string]string
	people   map[string]string

	mu    sync.Mutex
	names map[string]string
	// deleted are the assignments that the function has deleted, and rolesLost counts the roles that went with them.
	deleted   []string
	rolesLost atomic.Int32
}

func run(t *testing.T, install map[string]string, tell func(*story)) {
	runWith(t, world.Options{Install: install}, tell)
}

func runWith(t *testing.T, options world.Options, tell func(*story)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		install := map[string]string{"AllowedAssignments": "*", "AllowedTargets": "*"}
		maps.Copy(install, options.Install)
		options.Install, options.Queue = install, true
		options.Cloud.Behaviour.SSORateLimit, options.Cloud.Behaviour.SSOConflicts, options.Cloud.Behaviour.OrgRateLimit = true, true, true
		s := &story{World: world.New(options), t: t, accounts: map[string]string{}, sets: map[string]string{}, people: map[string]string{}, names: map[string]string{}}
		defer s.Close()
		for _, account := range [][2]string{{"prod-a", "Root/Prod"}, {"prod-b", "Root/Prod"}, {"prod-eu", "Root/Prod/Eu"}, {"dev", "Root/Dev"}} {
			s.addAccount(account[0], account[1])
		}
		for _, name := range []string{"OnCall", "ReadOnly"} {
			arn, err := s.Cloud.SSO.CreatePermissionSet(name)
			s.must(err)
			s.sets[name], s.names[arn] = arn, name
		}
		for _, name := range []string{"sre", "devs", "vendor"} {
			s.name(s.people, name, s.Cloud.Directory.AddGroup(name))
		}
		s.name(s.people, "break-glass", s.Cloud.Directory.AddUser("break-glass"))
		s.Cloud.SSO.ObserveAssignments(func(change awssim.AssignmentChange) {
			if !change.Added && change.Caller != "person" {
				spelt := s.spell(change.Assignment)
				s.mu.Lock()
				defer s.mu.Unlock()
				s.deleted = append(s.deleted, spelt)
			}
		})
		s.Cloud.SSO.ObserveRoles(func(change awssim.RoleChange) {
			if !change.Added {
				s.rolesLost.Add(1)
			}
		})
		time.Sleep(2 * time.Minute)
		tell(s)
		s.settle()
		if refused := s.Cloud.Refused(); len(refused) > 0 && !t.Failed() {
			t.Errorf("the role was refused %v", refused)
		}
	})
}

func (s *story) name(kind map[string]string, name, id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	kind[name], s.names[id] = id, name
}

func (s *story) addAccount(name, unit string) {
	s.name(s.accounts, name, s.Cloud.Org.AddAccount(name, unit))
}

func (s *story) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *story) settle() { s.t.Helper(); s.must(s.Settle(context.Background())) }

func (s *story) spell(a awssim.Assignment) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.names[a.Set] + " " + s.names[a.Principal] + " " + s.names[a.Account]
}

func (s *story) parse(spelt string) awssim.Assignment {
	parts := strings.Fields(spelt)
	a := awssim.Assignment{Set: s.sets[parts[0]], Kind: awssim.Group, Principal: s.people[parts[1]], Account: s.accounts[parts[2]]}
	if parts[1] == "break-glass" {
		a.Kind = awssim.User
	}
	return a
}

// byHand makes assignments, long enough ago for every list to show them.
func (s *story) byHand(assignments ...string) {
	for _, spelt := range assignments {
		s.must(s.Cloud.SSO.AddAssignment("person", s.parse(spelt)))
	}
	time.Sleep(2 * time.Minute)
}

func (s *story) removeByHand(spelt string) {
	s.must(s.Cloud.SSO.RemoveAssignment("person", s.parse(spelt)))
}

// rule gives OnCall to the groups in the units, with more properties if there are any.
func rule(groups, units list, more ...object) object {
	properties := object{"PermissionSets": list{"OnCall"}, "Groups": groups, "OrganizationalUnits": units}
	for _, m := range more {
		maps.Copy(properties, m)
	}
	maps.DeleteFunc(properties, func(_ string, value any) bool { l, isList := value.(list); return isList && l == nil })
	return properties
}

func template(all resources) string {
	declared := object{}
	for id, properties := range all {
		properties = maps.Clone(properties)
		kind, given := properties["Type"]
		if delete(properties, "Type"); !given {
			kind = "Custom::PermissionSetAssignment"
		}
		properties["ServiceToken"] = object{"Fn::ImportValue": world.TokenExport}
		declared[id] = object{"Type": kind, "Properties": properties}
	}
	text, _ := json.Marshal(object{"Resources": declared})
	return string(text)
}

// ending is the stack's status, and the reasons of all the answers that the operation got.
type ending struct {
	*story
	stacksim.Result
	reasons string
}

func (s *story) ended(result stacksim.Result, err error) ending {
	s.t.Helper()
	s.must(err)
	e := ending{story: s, Result: result}
	for _, x := range result.Exchanges {
		for _, answer := range x.Answers() {
			e.reasons += answer.Reason + "\n"
		}
	}
	return e
}

func (s *story) deployWith(stack string, all resources, options stacksim.Options) ending {
	s.t.Helper()
	return s.ended(s.Deploy(stack, template(all), nil, options))
}

func (s *story) deploy(stack string, all resources) ending {
	s.t.Helper()
	return s.deployWith(stack, all, stacksim.Options{})
}

func (s *story) remove(stack string) ending { s.t.Helper(); return s.ended(s.Delete(stack)) }

func (e ending) is(status string) ending {
	e.t.Helper()
	if string(e.Status) != status {
		e.t.Fatalf("the stack is %s, want %s\n%s\n%s", e.Status, status, e.reasons, e.Logs())
	}
	return e
}

func (e ending) succeeds() ending {
	e.t.Helper()
	if !e.OK() {
		e.t.Fatalf("the stack is %s\n%s\n%s", e.Status, e.reasons, e.Logs())
	}
	return e
}

func (e ending) says(texts ...string) ending {
	e.t.Helper()
	for _, text := range texts {
		if !strings.Contains(e.reasons, text) {
			e.t.Errorf("no reason has %q:\n%s", text, e.reasons)
		}
	}
	return e
}

func (s *story) has(want ...string) {
	s.t.Helper()
	var got []string
	for _, a := range s.Cloud.SSO.Assignments() {
		got = append(got, s.spell(a))
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		s.t.Fatalf("the assignments are %q, want %q\n%s", got, want, s.Logs())
	}
}

func (s *story) hasDeleted(want ...string) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if got := slices.Sorted(slices.Values(s.deleted)); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		s.t.Errorf("the function has deleted %q, want %q", got, want)
	}
}

// operations counts the creates and deletes that AWS accepts during the work.
func (s *story) operations(work func()) int {
	count := func() int {
		return s.Cloud.Count("sso", "CreateAccountAssignment", "ok") + s.Cloud.Count("sso", "DeleteAccountAssignment", "ok")
	}
	before := count()
	work()
	return count() - before
}

// pass runs a scheduled pass, and reports whether it counted as good.
func (s *story) pass() (good bool) {
	s.t.Helper()
	logged := len(s.Logs())
	s.must(s.Reconcile())
	s.settle()
	return strings.Contains(s.Logs()[logged:], `"ReconcileFailed":[0]`)
}

func (s *story) goodPass() {
	s.t.Helper()
	if !s.pass() {
		s.t.Fatalf("the pass failed\n%s", s.Logs())
	}
}

func (s *story) provider() *provider.Provider {
	p, err := provider.New(s.Cloud.Config("operator"), func(name string) string { return map[string]string{"POLICYLATCH_TABLE": world.Table}[name] })
	s.must(err)
	return p
}

func (s *story) history(target attach.Target) (lines []string) {
	entries, err := s.provider().Ledgers.History(context.Background(), target)
	s.must(err)
	for _, entry := range entries {
		lines = append(lines, strings.Join([]string{entry.Action, entry.Assignee.String(), s.names[entry.Account], entry.Detail, entry.Operator}, "|"))
	}
	return lines
}

func (s *story) onCall() attach.Target {
	return attach.Target{Kind: attach.PermissionSet, Name: s.sets["OnCall"]}
}

var (
	sre, devs = list{"sre"}, list{"devs"}
	prod, dev = list{"Root/Prod"}, list{"Root/Dev"}
	sreInProd = list{"OnCall sre prod-a", "OnCall sre prod-b", "OnCall sre prod-eu"}
)
