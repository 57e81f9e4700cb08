package ssotarget_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ssoadmin"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/aws/ssotarget"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/sim/awssim"
)

const (
	readOnly   = "arn:aws:iam::aws:policy/ReadOnlyAccess"
	management = "999999999999"
	elsewhere  = "eu-north-1"
)

var (
	attachIt = targets.Change{Action: targets.Attach, Policy: readOnly}
	detachIt = targets.Change{Action: targets.Detach, Policy: readOnly}
)

// instance is a simulated Identity Center with one permission set.
type instance struct {
	*awssim.Cloud
	ssotarget.Adapter
	t   *testing.T
	set attach.Target
}

func simulate(t *testing.T, behaviour awssim.Behaviour, story func(*instance)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		in := &instance{Cloud: awssim.New(awssim.Options{Behaviour: behaviour}), t: t}
		defer in.Close()
		arn, err := in.SSO.CreatePermissionSet("Developer")
		in.must(err)
		in.set = attach.Target{Kind: attach.PermissionSet, Name: arn}
		in.callIn(in.SSO.Region)
		story(in)
	})
}

func (in *instance) callIn(region string) {
	in.Client = ssoadmin.NewFromConfig(retry.Configure(in.Config("test")), func(o *ssoadmin.Options) { o.Region = region })
}

func (in *instance) must(err error) {
	in.t.Helper()
	if err != nil {
		in.t.Fatal(err)
	}
}

func (in *instance) assign(account awssim.MemberAccount) {
	in.t.Helper()
	in.SSO.PutAccount(awssim.MemberAccount{ID: account.ID})
	in.must(in.SSO.Assign(in.set.Name, account.ID))
	in.SSO.PutAccount(account)
}

func (in *instance) await(state targets.Provisioning, err error) targets.Provisioning {
	in.t.Helper()
	for in.must(err); !state.Done; in.must(err) {
		time.Sleep(time.Second)
		state, err = in.Provisioning(in.t.Context(), in.set, state.ID)
	}
	return state
}

func (in *instance) refused(what string, err error, says ...string) {
	in.t.Helper()
	refusal := targets.AsRefusal(err)
	if refusal == nil || refusal.Cause != targets.Permanent || slices.ContainsFunc(says, func(words string) bool { return !strings.Contains(refusal.Reason, words) }) {
		in.t.Errorf("%s: got %v, want a permanent refusal that says %q", what, err, says)
	}
}

// refusesToReadOrRemove checks the calls whose "not found" would let a Delete succeed.
func (in *instance) refusesToReadOrRemove(says ...string) {
	in.t.Helper()
	for _, scope := range []targets.Scope{targets.Everything, {Boundary: true}} {
		view, err := in.Look(in.t.Context(), in.set, scope)
		if in.refused("look", err, says...); view.Missing {
			in.t.Error("the set is taken to be gone")
		}
	}
	in.refused("detach", in.Apply(in.t.Context(), in.set, detachIt), says...)
	in.refused("remove the boundary", in.Apply(in.t.Context(), in.set, targets.Change{Action: targets.SetBoundary}), says...)
}

func TestTroubleWithTheKeyIsNeverNotFound(t *testing.T) {
	for fault, fix := range map[string]string{
		awssim.KeyNotFound: "cancel its deletion", awssim.KeyDisabled: "Enable the key", awssim.KeyAccessDenied: "kms:Decrypt",
	} {
		simulate(t, awssim.Behaviour{KeyFault: fault}, func(in *instance) {
			says := []string{fault, fix, "describe-instance --instance-arn " + in.SSO.InstanceARN}
			in.refusesToReadOrRemove(says...)
			in.refused("attach", in.Apply(in.t.Context(), in.set, attachIt), says...)
			_, err := in.Provision(in.t.Context(), in.set)
			in.refused("provision", err, says...)
			_, err = in.Provisioning(in.t.Context(), in.set, "11111111-1111-1111-1111-111111111111")
			in.refused("read a provisioning", err, says...)
			_, err = in.OutdatedAccounts(in.t.Context(), in.set)
			in.refused("list accounts", err, says...)
		})
	}
}

func TestAReplicaRegionIsNamedWhateverItAnswers(t *testing.T) {
	for _, code := range []string{"ResourceNotFoundException", "AccessDeniedException", "ValidationException"} {
		simulate(t, awssim.Behaviour{ReplicaRegion: elsewhere, ReplicaError: code}, func(in *instance) {
			in.callIn(elsewhere)
			in.refusesToReadOrRemove("replica", "IdentityCenterRegion to "+in.SSO.Region)
		})
	}
}

func TestAnInstanceThatIsGoneOrElsewhere(t *testing.T) {
	for _, spoil := range []func(*instance){
		func(in *instance) { in.SSO.DeleteInstance("admin") },
		func(in *instance) { in.callIn(elsewhere) },
	} {
		simulate(t, awssim.Behaviour{}, func(in *instance) {
			spoil(in)
			in.refusesToReadOrRemove("was deleted", "IdentityCenterRegion", "--retain-resources", "release --leave")
		})
	}
}

func TestADelegatedAdministratorIsToldWhichSetsItCannotChange(t *testing.T) {
	simulate(t, awssim.Behaviour{ManagementAccount: management}, func(in *instance) {
		in.assign(awssim.MemberAccount{ID: management})
		in.refused("attach", in.Apply(in.t.Context(), in.set, attachIt), "delegated administrator", "--retain-resources")
	})
}

func TestAnOrdinaryDenialPointsAtTheAllowLists(t *testing.T) {
	simulate(t, awssim.Behaviour{}, func(in *instance) {
		in.Intercept(func(awssim.Call) awssim.Fault { return awssim.Fault{Code: "AccessDeniedException"} })
		in.refusesToReadOrRemove("allow-lists")
	})
}

func TestWhatIsReallyGoneIsNoFailure(t *testing.T) {
	simulate(t, awssim.Behaviour{}, func(in *instance) {
		if err := in.Apply(in.t.Context(), in.set, detachIt); !errors.Is(err, targets.ErrAlreadyMade) {
			t.Errorf("detaching what is not attached: got %v", err)
		}
		err := in.Apply(in.t.Context(), in.set, targets.Change{Action: targets.Attach, Policy: readOnly + "Old"})
		if refusal := targets.AsRefusal(err); refusal == nil || refusal.Cause != targets.NotFound || !strings.Contains(refusal.Reason, "deprecated") {
			t.Errorf("attaching a missing AWS policy: got %v", err)
		}
		in.must(in.SSO.DeletePermissionSet("admin", in.set.Name))
		if view, err := in.Look(in.t.Context(), in.set, targets.Everything); err != nil || !view.Missing {
			t.Errorf("looking at a deleted set: got %+v, %v", view, err)
		}
	})
}

func TestAccountsBehindAClosedOneAreProvisionedOneByOne(t *testing.T) {
	simulate(t, awssim.Behaviour{StopAtFailedAccount: true, PageSize: 2, ShortPages: true}, func(in *instance) {
		var accounts []string
		for i := range 5 {
			accounts = append(accounts, fmt.Sprint(111111111110+i))
			in.assign(awssim.MemberAccount{ID: accounts[i], Closed: i == 1})
		}
		outdated := func(want []string) {
			t.Helper()
			if got, err := in.OutdatedAccounts(in.t.Context(), in.set); err != nil || !slices.Equal(got, want) {
				t.Errorf("got %v, %v; want %v", got, err, want)
			}
		}
		outdated(nil)
		in.must(in.Apply(in.t.Context(), in.set, attachIt))
		if state := in.await(in.Provision(in.t.Context(), in.set)); state.Cause != targets.AccountClosed || state.Account != accounts[1] {
			t.Errorf("got %+v", state)
		}
		outdated(accounts[1:])
		for _, account := range accounts[2:] {
			if state := in.await(in.ProvisionAccount(in.t.Context(), in.set, account)); state.Failure != "" {
				t.Errorf("got %+v", state)
			}
		}
		outdated(accounts[1:2])
	})
}

func TestAMissingReferenceIsSpeltAsItWasAttached(t *testing.T) {
	simulate(t, awssim.Behaviour{}, func(in *instance) {
		in.assign(awssim.MemberAccount{ID: "111111111111"})
		policy := attach.Reference("aws", "/team/", "ServiceQuotasReader")
		in.must(in.Apply(in.t.Context(), in.set, targets.Change{Action: targets.Attach, Policy: policy}))
		if state := in.await(in.Provision(in.t.Context(), in.set)); state.Cause != targets.MissingPolicy || state.Policy != policy {
			t.Errorf("got %+v", state)
		}
	})
}
