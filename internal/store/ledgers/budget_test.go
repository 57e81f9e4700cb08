package ledgers

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
)

var role = attach.Target{Kind: attach.Role, Name: "app"}

// crowded is a ledger whose claims each have a stack of their own.
func crowded(claims int) *ledger.Ledger {
	l := &ledger.Ledger{Target: role, Released: map[string]time.Time{}}
	for i := range claims {
		l.Claims = append(l.Claims, &ledger.Claim{
			ID: fmt.Sprintf("pl1-Access-%024d", i), Principal: "AROAEXAMPLEEXAMPLE123", Since: time.Now(), Renewed: time.Now(), Seq: 1,
			Owner: attach.Owner{StackID: fmt.Sprintf("arn:aws:cloudformation:eu-central-1:123456789012:stack/service-%d/%036d", i, i), LogicalID: "Access"},
			Terms: ledger.TermsOf(attach.Spec{
				Purpose: attach.Attachments, Policies: []attach.Policy{"arn:aws:iam::aws:policy/AmazonSNSFullAccess"},
				Options: attach.Options{IfAlreadyAttached: attach.Keep},
			}),
		})
	}
	return l
}

func TestALedgerHoldsSevenHundredClaims(t *testing.T) {
	if used := usageOf(crowded(700)); used.claims > claimsBudget {
		t.Errorf("they take %d bytes of %d", used.claims, claimsBudget)
	}
}

func TestTheBudgetsFitInAnItem(t *testing.T) {
	const item, lock = 400 << 10, 8 << 10
	if releaseBudget+inboxBudget+lock > item || claimsBudget+outcomesBudget+2*maxRequest > ledgerBudget {
		t.Error("the budgets add up to more than there is")
	}
}

func TestAFullLedgerTakesOnlyWhatShrinksIt(t *testing.T) {
	l := crowded(700)
	for i := 0; usageOf(l).all < releaseBudget; i++ {
		for j := range 200 {
			l.Released[fmt.Sprintf("pl1-Gone-%020d%04d", i, j)] = time.Now()
		}
	}
	release := func(claim string) ledger.Request {
		return ledger.Request{ID: claim + "/3", Op: ledger.OpRelease, Claim: claim}
	}
	used := usageOf(l)
	if used.admit(l, ledger.Request{Op: ledger.OpClaim, Claim: "new"}) || used.admit(l, release("never made")) {
		t.Error("a request that makes it grow was taken up")
	}
	if !used.admit(l, release(l.Claims[0].ID)) {
		t.Error("a release of one of its claims has to wait")
	}
	if used.admit(l, release(l.Claims[1].ID)) {
		t.Error("two releases were taken up at once")
	}
}

func TestOutcomesGiveWayOldestFirst(t *testing.T) {
	l := crowded(0)
	for i := range 700 {
		l.Outcomes = append(l.Outcomes, &ledger.Outcome{Request: fmt.Sprint(i), Report: ledger.Report{Failure: fmt.Sprint(i, strings.Repeat(".", 500))}})
	}
	kept := withinBudget(l)
	if usageOf(kept).all > outcomesBudget || kept.Outcome("699") == nil || len(l.Outcomes) != 700 {
		t.Errorf("%d outcomes are stored, in %d bytes", len(kept.Outcomes), usageOf(kept).all)
	}
}

func TestARequestThatNoTargetCouldHoldIsRefused(t *testing.T) {
	var request ledger.Request
	for i := range 1000 {
		request.Policies = append(request.Policies, attach.Policy(fmt.Sprint("arn:aws:iam::123456789012:policy/Policy", i)))
	}
	if err := CheckSize(role, request); err == nil || !strings.Contains(err.Error(), "1000 policies") {
		t.Errorf("got %v", err)
	}
}
