package lookup_test

import (
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/spec/props"
)

func TestABareNameIsSearchedForOnce(t *testing.T) {
	for name, want := range map[string]attach.Policy{
		"securityaudit":               managed + "SecurityAudit",
		"AWSLambdaBasicExecutionRole": managed + "service-role/AWSLambdaBasicExecutionRole",
		"AmazonECSServiceRolePolicy":  managed + "aws-service-role/AmazonECSServiceRolePolicy",
		"Plain":                       own + "Plain",
		"deploy":                      own + "team/Deploy",
	} {
		simulate(t, awssim.Behaviour{PageSize: 3, ShortPages: true}, func(w *world) {
			w.must(w.IAM.CreatePolicy(awssim.Policy{Name: "Plain"}))
			w.must(w.IAM.CreatePolicy(awssim.Policy{Name: "Deploy", Path: "/team/"}))
			w.equal([]attach.Policy{want}, w.spec(props.RoleType, onRole(name)).Policies)
			w.calls()
			w.equal([]attach.Policy{want}, w.spec(props.RoleType, onRole(name, string(want))).Policies)
			w.equal(map[string]int{"GetItem": 1, "GetPolicy": 1}, w.calls())
		})
	}
}

func TestANameWithItsPathNeedsNoListing(t *testing.T) {
	simulate(t, awssim.Behaviour{}, func(w *world) {
		w.must(w.IAM.CreatePolicy(awssim.Policy{Name: "Billing", Path: "/team/"}))
		w.equal([]attach.Policy{own + "team/Billing", managed + "job-function/Billing"},
			w.spec(props.RoleType, onRole("team/Billing", "job-function/Billing")).Policies)
		w.equal(map[string]int{"GetPolicy": 4}, w.calls())
	})
}

func TestNamesOfOneResourceShareTheListings(t *testing.T) {
	simulate(t, awssim.Behaviour{}, func(w *world) {
		for _, name := range []string{"A", "B", "C"} {
			w.must(w.IAM.CreatePolicy(awssim.Policy{Name: name, Path: "/team/"}))
		}
		w.equal(3, len(w.spec(props.RoleType, onRole("A", "B", "C")).Policies))
		w.equal(2, w.calls()["ListPolicies"])
	})
}

func TestANameOfBothOwnersIsRefused(t *testing.T) {
	for _, c := range []struct {
		path        string
		noticeAfter time.Duration
	}{{"/", 0}, {"/team/", 24 * time.Hour}} {
		simulate(t, awssim.Behaviour{}, func(w *world) {
			w.spec(props.RoleType, onRole("SecurityAudit"))
			w.must(w.IAM.CreatePolicy(awssim.Policy{Name: "securityAudit", Path: c.path}))
			w.refused(props.PermissionSetType, onSet(someSet, "SecurityAudit"), "PolicyArns", "both an AWS managed policy")
			time.Sleep(c.noticeAfter)
			w.refused(props.RoleType, onRole("SecurityAudit"), "PolicyArns", "both an AWS managed policy")
		})
	}
}

func TestAPolicyThatMovedIsFoundAgain(t *testing.T) {
	simulate(t, awssim.Behaviour{}, func(w *world) {
		for _, path := range []string{"old/", "new/"} {
			w.must(w.IAM.CreatePolicy(awssim.Policy{Name: "Deploy", Path: "/" + path}))
			w.equal([]attach.Policy{attach.Policy(own + path + "Deploy")}, w.spec(props.RoleType, onRole("Deploy")).Policies)
			w.must(nil, w.IAM.DeletePolicy(own+path+"Deploy"))
		}
	})
}

func TestANewPolicyIsAwaitedAndAMissingOneIsNamed(t *testing.T) {
	simulate(t, awssim.Behaviour{}, func(w *world) {
		time.AfterFunc(18*time.Second, func() { _, _ = w.IAM.CreatePolicy(awssim.Policy{Name: "Late", Path: "/team/"}) })
		w.equal([]attach.Policy{own + "team/Late"}, w.spec(props.RoleType, onRole("Late")).Policies)

		start := time.Now()
		w.refused(props.RoleType, onRole("Late", "Never"), "PolicyArns", `"Never", but neither`)
		w.equal(40*time.Second, time.Since(start).Truncate(time.Second))
	})
}

func TestForAPermissionSetAnyOtherNameIsAReference(t *testing.T) {
	simulate(t, awssim.Behaviour{}, func(w *world) {
		w.equal([]attach.Policy{managed + "job-function/Billing", "arn:aws:iam::*:policy/Deploy", "arn:aws:iam::*:policy/team/Audit"},
			w.spec(props.PermissionSetType, onSet(someSet, "Billing", "Deploy", "team/Audit")).Policies)
		w.calls()
		w.spec(props.PermissionSetType, onSet(someSet, "Deploy"))
		w.equal(map[string]int{"GetItem": 1, "GetPolicy": 1}, w.calls())
		w.refused(props.RoleType, onRole("Deploy"), "PolicyArns", "neither")
	})
}
