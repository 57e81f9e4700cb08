package scenarios

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

// callsMade counts the calls so far whose operation begins with the text.
func (s *story) callsMade(operation string) (n int) {
	for _, call := range s.Cloud.Calls() {
		if calls(operation)(call) {
			n++
		}
	}
	return n
}

// callsAtMost fails the test if do makes more calls of an operation than its limit.
func (s *story) callsAtMost(limits map[string]int, do func()) {
	s.t.Helper()
	before := map[string]int{}
	for operation := range limits {
		before[operation] = s.callsMade(operation)
	}
	do()
	for operation, limit := range limits {
		if made := s.callsMade(operation) - before[operation]; made > limit {
			s.t.Errorf("%s was called %d times, want %d at most", operation, made, limit)
		}
	}
}

var noLookups = map[string]int{"GetPolicy": 0, "ListPolicies": 0, "ListInstances": 0, "ListPermissionSets": 0}

func TestD_FullARNsNeedNoLookup(t *testing.T) {
	tell(t, func(s *story) {
		s.callsAtMost(noLookups, func() { s.deploy("app", resources{"Access": s.target.gets(sns, s.customerPolicy("/team/Deploy"))}) })
	}, everyKind)
}

func TestD_APolicysNameIsSearchedForOnce(t *testing.T) {
	tell(t, func(s *story) {
		deploy := s.policy("/team/Deploy")
		s.deploy("first", resources{"Access": s.target.gets("Deploy", nameOf(basicExecution))})
		if s.callsMade("ListPolicies") == 0 {
			s.t.Error("a name under an unusual path was found without a listing")
		}
		second := s.create(s.target.kind, "second")
		s.callsAtMost(map[string]int{"ListPolicies": 0, "GetPolicy": 2}, func() {
			s.deploy("second", resources{"Access": second.gets("DEPLOY", nameOf(basicExecution))})
		})
		s.has(second, deploy, basicExecution)
	}, everyPrincipal)
}

func TestD_APermissionSetsNameIsSearchedForOnce(t *testing.T) {
	tell(t, func(s *story) {
		var last target
		for i := range 30 {
			last = s.create(awssim.PermissionSetKind, fmt.Sprint("Set", i))
		}
		s.deploy("first", resources{"Access": target{last.kind, "Set29"}.gets(sns)})
		s.callsAtMost(map[string]int{"ListPermissionSets": 0, "DescribePermissionSet": 2}, func() {
			s.deploy("second", resources{"Access": target{last.kind, "Set29"}.gets(sqs).with("Provision", false)})
		})
		s.has(last, sns, sqs)
	}, permissionSet)
}

func TestD_AMisspeltNameIsReportedThoughTheWaitForItSpansInvocations(t *testing.T) {
	tell(t, func(s *story) {
		began := time.Now()
		s.deployFails("app", resources{"Access": s.target.gets("NoSuchName")}, "neither AWS nor this account")
		if took := time.Since(began); took > 2*time.Minute {
			s.t.Errorf("it took %s", took)
		}
	}, eitherFunctionTimeout)
}

func TestD_ARememberedNameNowMeansSomethingElse(t *testing.T) {
	tell(t, func(s *story) {
		old := s.policy("/old/Deploy")
		s.deploy("app", resources{"Access": s.target.gets("Deploy")})
		s.destroy("app")
		s.must(s.Cloud.IAM.DeletePolicy(old))
		moved := s.policy("/new/Deploy")
		s.deploy("app", resources{"Access": s.target.gets("Deploy")})
		s.has(s.target, moved)
	})
}

func TestD_DeleteWorksAfterTheNameBecameAmbiguous(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(nameOf(sns))})
		// One operation, since the checks cannot tell what the name means any more.
		s.operate(func() {
			s.policy("/" + nameOf(sns))
			s.callsAtMost(noLookups, func() { s.destroy("app") })
		})
		s.has(s.target)
	}, everyKind)
}

func TestD_DeleteAndRollbackWorkWhenLookupsAreDenied(t *testing.T) {
	tell(t, func(s *story) {
		named := target{s.target.kind, "app"}
		s.deploy("app", resources{"Access": named.gets(nameOf(sns))})
		s.Cloud.Intercept(func(call awssim.Call) awssim.Fault {
			if _, isLookup := noLookups[call.Operation]; isLookup {
				return awssim.Fault{Code: "AccessDenied", Status: http.StatusForbidden}
			}
			return awssim.Fault{}
		})
		s.deployFails("app", resources{"Access": named.gets(nameOf(sqs))}, "could not be looked up")
		s.has(s.target, sns)
		s.callsAtMost(noLookups, func() { s.destroy("app") })
		s.has(s.target)
	}, everyKind, everyRollback)
}

func TestD_DeleteLeavesANewPermissionSetOfTheSameNameAlone(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": target{s.target.kind, "app"}.gets(sns)})
		s.remove(s.target)
		namesake := s.create(s.target.kind, "app")
		s.attachByHand(namesake, sns)
		s.changesNothing(func() { s.destroy("app") })
	}, permissionSet)
}

// The role's condition on the policy minds letter case.
func TestD_AnARNInAnotherCasePassesANarrowRole(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(strings.ToLower(sns))})
		s.has(s.target, sns)
		s.destroy("app")
		s.has(s.target)
	}, provider("AllowedPolicies", "arn:*:iam::aws:policy/AmazonSNS*"), provider("AllowedRemovals", "none"))
}

func TestD_AMisspeltSetDoesNotStandInTheWayOfTheRightOne(t *testing.T) {
	tell(t, func(s *story) {
		instance, id, _ := strings.Cut(s.target.name, "/ps-")
		misspelt := target{s.target.kind, instance + "/ps-" + strings.ToUpper(id)}
		s.says(s.rolledBack(s.try("typo", resources{"Access": misspelt.gets(sns)})).Reason, "does not exist")
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.has(s.target, sns)
	}, kinds(awssim.PermissionSetKind))
}

func TestARollbackNeedsNoLookupOfWhatItReturnsTo(t *testing.T) {
	tell(t, func(s *story) {
		doomed := s.policy("/team/Retired")
		s.deploy("app", resources{"Access": s.target.gets(nameOf(doomed), sns)})
		s.noResourceFailed(s.rolledBack(s.failsLate("app", resources{"Access": s.target.gets(sqs)}, func() {
			s.detachByHand(s.target, doomed)
			s.must(s.Cloud.IAM.DeletePolicy(doomed))
			// The checks can no longer tell that the name is the policy which a person detached.
			s.yields(s.target, "/Retired")
			s.withdraws(s.target, "/Retired")
		})))
		s.has(s.target, sns)
		s.destroy("app")
	}, everyRollback)
}
