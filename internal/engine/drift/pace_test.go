package drift_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/engine/drift"
	"github.com/policylatch/policylatch/internal/engine/provider"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/world"
	"github.com/policylatch/policylatch/internal/store/ledgers"
	"github.com/policylatch/policylatch/lockddb"
)

var fivePolicies = []attach.Policy{
	managed + "ReadOnlyAccess", managed + "SecurityAudit", managed + "IAMReadOnlyAccess", managed + "AmazonS3FullAccess", managed + "AmazonSQSFullAccess",
}

// populate writes the ledgers that deploys would have left, ten targets to a stack.
func (a account) populate(region string, roles, sets int, policies []attach.Policy) {
	var stack awssim.Stack
	client := a.Cloud.DynamoDB.Client()
	locker, err := lockddb.New(client, lockddb.Config{Table: world.Table})
	a.must(err)
	store := &ledgers.Store{Table: world.Table, Client: client, Locker: locker}
	for i := range roles + sets {
		name := fmt.Sprint("target", i)
		if i%10 == 0 {
			stack = awssim.Stack{ID: strings.Replace(a.Cloud.Stacks.NewID(name), a.Cloud.Region, region, 1), Name: name, Status: "CREATE_COMPLETE"}
		}
		stack.Resources = append(stack.Resources, awssim.StackResource{LogicalID: name, PhysicalID: name, Status: "CREATE_COMPLETE"})
		a.Cloud.Stacks.Put(stack)
		l := ledger.Ledger{Claims: []*ledger.Claim{{
			ID: name, Owner: attach.Owner{StackID: stack.ID, LogicalID: name}, Terms: ledger.Terms{Purpose: attach.Attachments, Policies: policies},
		}}}
		if i < roles {
			role, err := a.Cloud.IAM.Create(awssim.Principal{Kind: awssim.Role, Name: name})
			a.must(err)
			l.Target, l.Principal.ID = attach.Target{Kind: attach.Role, Name: name}, role.ID
		} else {
			set, err := a.Cloud.SSO.CreatePermissionSet(name)
			a.must(err)
			l.Target, l.Principal.ID = attach.Target{Kind: attach.PermissionSet, Name: set}, set
		}
		for _, policy := range policies {
			if i < roles {
				a.must(a.Cloud.IAM.Attach("setup", awssim.Role, name, string(policy)))
			} else {
				a.must(a.Cloud.SSO.Attach("setup", l.Target.Name, string(policy)))
			}
		}
		l.Claims[0].Principal = l.Principal.ID
		turn, err := store.TryLock(a.t.Context(), l.Target, "setup", nil)
		a.must(err)
		*turn.Ledger = l
		a.must(turn.End(a.t.Context(), nil))
	}
}

// busiestSecond is the most calls that begin in any one second.
func busiestSecond(times []time.Time) (most int) {
	slices.SortFunc(times, time.Time.Compare)
	first := 0
	for last, at := range times {
		for at.Sub(times[first]) >= time.Second {
			first++
		}
		most = max(most, last-first+1)
	}
	return most
}

func TestFiveThousandAttachmentsStayInsideTheRateLimits(t *testing.T) {
	if testing.Short() {
		t.Skip("thousands of calls")
	}
	for name, size := range map[string]struct{ roles, sets, policies int }{
		"on 500 roles and 500 permission sets": {500, 500, 5},
		"on 5,000 roles":                       {5000, 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(a account) {
				a.populate(a.Cloud.Region, size.roles, size.sets, fivePolicies[:size.policies])
				a.must(a.Cloud.IAM.Detach("person", awssim.Role, "target7", string(fivePolicies[0])))
				a.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.SSORateLimit = true })
				began := time.Now()
				report := a.want("missing role/target7 ReadOnlyAccess")
				took := time.Since(began)
				if report.Claims*size.policies != 5000 || took > 14*time.Minute {
					t.Errorf("%d claims in %s, want 5,000 attachments within one invocation", report.Claims, took)
				}

				times, lists := map[string][]time.Time{}, 0
				for _, call := range a.Cloud.Calls() {
					times[call.Service] = append(times[call.Service], call.Time)
					if call.Operation == "ListStackResources" {
						lists++
					}
					if call.Outcome != "ok" {
						t.Errorf("refused: %s", call)
					}
				}
				if stacks := report.Targets / 10; lists != stacks {
					t.Errorf("%d listings of %d stacks", lists, stacks)
				}
				// One more than the rate, since a second's two ends can each hold a call.
				for service, limit := range map[string]int{"iam": 16, "sso": 9, "cloudformation": 6, "dynamodb": 11} {
					most := busiestSecond(times[service])
					if most > limit {
						t.Errorf("%d calls to %s in one second, want at most %d", most, service, limit)
					}
					t.Logf("%s: %d calls, at most %d a second", service, len(times[service]), most)
				}
				t.Logf("took %s", took.Round(time.Second))
			})
		})
	}
}

type client func(*http.Request) (*http.Response, error)

func (c client) Do(r *http.Request) (*http.Response, error) { return c(r) }

func TestAStackIsReadInItsOwnRegion(t *testing.T) {
	simulate(t, func(a account) {
		a.populate("eu-west-1", 1, 0, fivePolicies)
		cfg, calls := a.Cloud.Config(scanner), 0
		simulator := cfg.HTTPClient
		cfg.HTTPClient = client(func(r *http.Request) (*http.Response, error) {
			if strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/cloudformation/") {
				calls++
			}
			return simulator.Do(r)
		})
		p, err := provider.New(cfg, func(name string) string { return map[string]string{"POLICYLATCH_TABLE": world.Table}[name] })
		a.must(err)
		if _, err := drift.New(p).Scan(a.t.Context()); err != nil || calls != 3 {
			t.Errorf("%d calls to eu-west-1, want 3; %v", calls, err)
		}
	})
}
