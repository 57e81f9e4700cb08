package selftest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/policylatch/policylatch/handler"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

// invocation is an event, and what a mutant of the function may do with it.
type invocation struct {
	stacksim.Event
	ctx   context.Context
	cfg   aws.Config
	serve func()
}

func (i invocation) answer(status string) {
	body, _ := json.Marshal(stacksim.Answer{
		Status: status, Reason: "A mutant in " + i.StackID, PhysicalID: cmp.Or(i.PhysicalID, "mutant"),
		StackID: i.StackID, RequestID: i.RequestID, LogicalID: i.LogicalID,
	})
	request, _ := http.NewRequestWithContext(i.ctx, http.MethodPut, i.ResponseURL, bytes.NewReader(body))
	if response, err := i.cfg.HTTPClient.Do(request); err == nil {
		response.Body.Close()
	}
}

func (i invocation) detach() {
	role, policy := i.ResourceProperties["RoleName"].(string), i.ResourceProperties["PolicyArn"].(string)
	_, _ = iam.NewFromConfig(i.cfg).DetachRolePolicy(i.ctx, &iam.DetachRolePolicyInput{RoleName: &role, PolicyArn: &policy})
}

// mutated is a world whose function has a bug in its handling of one kind of request.
func mutated(action stacksim.Action, bug func(invocation)) world.Options {
	return world.Options{NewHandler: func(cfg aws.Config, getenv func(string) string, logs io.Writer) awssim.Handler {
		sound := handler.New(cfg, getenv, logs)
		return awssim.HandlerFunc(func(ctx context.Context, payload []byte) (result []byte, err error) {
			i := invocation{ctx: ctx, cfg: cfg, serve: func() { result, err = sound.Invoke(ctx, payload) }}
			if json.Unmarshal(payload, &i.Event) == nil && i.RequestType == action {
				bug(i)
			} else {
				i.serve()
			}
			return result, err
		})
	}}
}

func alwaysDetaches(i invocation) { i.detach(); i.serve() }

func TestAMutantFunctionFailsAndIsCleanedUpAfter(t *testing.T) {
	t.Parallel()
	all := slices.DeleteFunc(StoryNames(), func(name string) bool { return name == "set-update" || name == "assignment" })
	dropping, updating := []string{"twin", "rename", "failed-creation"}, []string{"replacement", "rollback", "no-rollback"}
	succeeds, fails := func(i invocation) { i.answer("SUCCESS") }, func(i invocation) { i.answer("FAILED") }
	stale := mutated(stacksim.Delete, alwaysDetaches)
	stale.Cloud.Behaviour.StaleFor = 15 * time.Second
	for name, c := range map[string]struct {
		options         world.Options
		stories, failed []string
		reason          string
		skips           bool
	}{
		"every Delete detaches":     {mutated(stacksim.Delete, alwaysDetaches), all, dropping, "AWSDenyAll is missing from the role", false},
		"and reads are stale":       {stale, dropping, dropping, "AWSDenyAll is missing from the role", false},
		"no Delete detaches":        {mutated(stacksim.Delete, succeeds), all, all, "AWSDenyAll is still on the role", false},
		"no Create attaches":        {mutated(stacksim.Create, succeeds), []string{"attach", "ten-at-once", "teardown"}, []string{"attach", "ten-at-once", "teardown"}, "is missing", false},
		"an Update changes nothing": {mutated(stacksim.Update, succeeds), updating, []string{"replacement", "no-rollback"}, "after the replacement", false},
		"every Update fails":        {mutated(stacksim.Update, fails), updating, updating, "A mutant in <arn>", false},
		"every Delete fails":        {mutated(stacksim.Delete, fails), all, all, "a delete ended in DELETE_FAILED", true},
		"no Create is answered":     {mutated(stacksim.Create, func(invocation) {}), []string{"attach"}, []string{"attach"}, "a deploy ended in ROLLBACK_COMPLETE", false},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, trialLists, c.options, func(a account) {
				report := a.run(Options{Stories: c.stories, Settle: max(time.Second, c.options.Cloud.Behaviour.StaleFor)})
				var failed, reasons []string
				for _, story := range report.Stories {
					if story.Result == Failed {
						failed, reasons = append(failed, story.Name), append(reasons, story.Reason)
					}
				}
				if !slices.Equal(failed, c.failed) || !strings.Contains(reasons[0], c.reason) {
					a.Errorf("want %v to fail, the first with %q; got %+v", c.failed, c.reason, report.Stories)
				}
				if c.skips != (len(report.Removal.Skipped) > 0) {
					a.Errorf("the clean-up passed over %v", report.Removal.Skipped)
				}
			})
		})
	}
}
