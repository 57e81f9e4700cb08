package plan_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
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

// provisioned serves a claim on a set whose provisionings end as given, and then succeed.
func (s *stage) provisioned(line string, ends ...targets.Provisioning) ledger.Report {
	s.meanwhile = func(step plan.Step, result *plan.Result) {
		if step.Kind != plan.Provision {
			return
		}
		if len(ends) > 0 {
			result.Provisioning, ends = ends[0], ends[1:]
		}
		result.Provisioning.ID, result.Provisioning.Done = "all", true
	}
	request := s.request(strings.Fields(line))
	request.Provision = true
	s.serve(request)
	return s.Ledger.Outcome(request.ID).Report
}

var (
	unexplained = targets.Provisioning{Failure: "Assignment not found", Cause: targets.Unexplained}
	denied      = targets.Provisioning{Failure: "denied", Cause: targets.Denied}
)

func TestAnEarlierRequestsFailuresDoNotUseUpTheTriesOfTheNext(t *testing.T) {
	for _, earlier := range []targets.Provisioning{unexplained, denied} {
		s := newStage(story{})
		s.Ledger.Target.Kind = attach.PermissionSet
		if report := s.provisioned("claim a P", slices.Repeat([]targets.Provisioning{earlier}, 10)...); report.Failure == "" {
			t.Fatalf("%s: the first claim succeeded", earlier.Failure)
		}
		if report := s.provisioned("claim b Q", unexplained, unexplained, unexplained); report.Failure != "" {
			t.Errorf("after %q: %s", earlier.Failure, report.Failure)
		}
	}
}

func TestAPassingFailureIsTriedAgainAfterOneThatAWSExplained(t *testing.T) {
	s := newStage(story{})
	s.Ledger.Target.Kind = attach.PermissionSet
	report := s.provisioned("claim a P", unexplained, unexplained, denied, unexplained)
	if !strings.Contains(report.Failure, "denied") || s.Ledger.NeedsProvisioning {
		t.Errorf("the set still needs a provisioning: %t; the report is %+v", s.Ledger.NeedsProvisioning, report)
	}
}
