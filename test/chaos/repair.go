package chaos

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/engine/provider"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

// repair makes the request with which the command finishes the work of events that ran
// out of time, on each permission set that has any. None of that work may be left.
func (s *simulation) repair() {
	if !slices.ContainsFunc(s.world.Engine.Exchanges(), timedOut) {
		return
	}
	// The model takes a caller with a slash for the function, and so holds it to the same rules.
	p := must(provider.New(s.world.Cloud.Config("operator/repair"), func(name string) string {
		if name == "POLICYLATCH_TABLE" {
			return world.Table
		}
		return s.environment[name]
	}))
	ctx, cancel := context.WithTimeout(context.Background(), time.Hour)
	defer cancel()
	for _, set := range s.account.sets {
		target := attach.Target{Kind: attach.PermissionSet, Name: set.Name}
		if len(must(p.Ledgers.Read(ctx, target)).Ledger.Jobs) == 0 {
			continue
		}
		s.trace.note("the operator repairs %s", set)
		now := time.Now()
		request := ledger.Request{ID: fmt.Sprint("operator-", now.Unix()), Op: ledger.OpRepair, Received: now, Deadline: now.Add(15 * time.Minute)}
		request.Provision = true
		report := must(p.Rounds("the operator", slog.New(slog.DiscardHandler)).Submit(ctx, target, request))
		if left := must(p.Ledgers.Read(ctx, target)).Ledger.Jobs; report.Failure == "" && len(left) > 0 {
			s.model.Report("not repaired", "the repair of %s succeeded, and left the job %s unfinished", set, left[0].ID)
		}
	}
}

func timedOut(x *stacksim.Exchange) bool {
	answers := x.Answers()
	return len(answers) == 0 || strings.Contains(answers[0].Reason, "ServiceTimeout")
}
