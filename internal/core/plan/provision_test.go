package plan_test

import (
	"strings"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/plan"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/core/timing"
)

func TestAListThatOverlapsAFailedProvisioningDoesNotHideAnAccount(t *testing.T) {
	const closed, behind = "111111111111", "222222222222"
	s := newStage(story{})
	s.Ledger.Target.Kind, s.Limits.SkipAccounts = attach.PermissionSet, []string{closed}
	var (
		failed   time.Time
		caughtUp bool
	)
	s.meanwhile = func(step plan.Step, result *plan.Result) {
		switch {
		case step.Kind == plan.Provision && step.Account == behind:
			caughtUp, result.Provisioning = true, targets.Provisioning{ID: "one", Done: true}
		case step.Kind == plan.Provision:
			result.Provisioning = targets.Provisioning{ID: "all"}
		case step.Kind == plan.CheckProvisioning:
			s.now = s.now.Add(10 * time.Second)
			failed, result.Provisioning = s.now, targets.Provisioning{ID: "all", Done: true, Failure: "closed", Account: closed}
		case step.Kind == plan.ListOutdated && s.now.Before(failed.Add(timing.Staleness)):
			// Its pages are of different ages, and an account falls between them.
			result.Accounts = []string{closed}
		case step.Kind == plan.ListOutdated:
			result.Accounts = []string{closed, behind}
		}
	}
	request := s.request(strings.Fields("claim a P"))
	request.Provision = true
	s.serve(request)
	if report := s.Ledger.Outcome(request.ID).Report; !caughtUp || report.Failure != "" {
		t.Errorf("the account was provisioned: %t; the report is %+v", caughtUp, report)
	}
}
