package scenarios

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

// atEveryCall tells a story with n = 1, 2, ... until it says that there was no nth call.
func atEveryCall(t *testing.T, tale func(s *story, n int32) (struck bool), among variants) {
	stride := int32(1)
	if testing.Short() {
		stride = 7
	}
	for _, v := range among {
		t.Run(v.name, func(t *testing.T) {
			// A run that fails early, or that -run leaves out, cannot say whether calls remain.
			for n, last := int32(1), int32(mostCalls); n <= last; n += stride {
				t.Run(fmt.Sprint("call ", n), func(t *testing.T) {
					tell(t, func(s *story) {
						if !tale(s, n) {
							last = n
						}
						if last == 1 || n == mostCalls {
							t.Errorf("the story makes no call, or over %d", mostCalls)
						}
					}, with(v.edit))
				})
			}
		})
	}
}

const mostCalls = 150

// disturb strikes the nth call of an operation, and runs meanwhile from that moment on.
func (s *story) disturb(n int32, fault awssim.Fault, operation, meanwhile func()) bool {
	s.t.Helper()
	var seen atomic.Int32
	struck, ended := make(chan struct{}), make(chan struct{})
	s.intercept(func(awssim.Call) awssim.Fault {
		if seen.Add(1) != n {
			return awssim.Fault{}
		}
		close(struck)
		return fault
	})
	s.together(func() { defer close(ended); operation() }, func() {
		select {
		case <-struck:
			meanwhile()
		case <-ended:
		}
	})
	s.intercept(nil)
	return seen.Load() >= n
}

// lifetime disturbs the nth call of a Create, of an Update with its cleanup, and
// of a Delete. Each time another stack, which shares a policy, deploys meanwhile.
func (s *story) lifetime(n int32, fault awssim.Fault) (struck bool) {
	s.t.Helper()
	// It comes while a dead holder's lease still runs, but late, since waiting is costly to simulate.
	const late = 13 * time.Second
	// The other stack's own work: a few calls, or two provisionings.
	patience := takeover + time.Second
	if s.target.isSet() {
		patience += 6 * time.Second
	}
	for _, step := range []struct {
		operation func()
		shared    string
	}{
		{func() { s.deploy("app", resources{"Access": s.target.gets(sns, s3)}) }, s3},
		{func() { s.deploy("app", resources{"Access": s.target.gets(sqs, s3)}) }, sns},
		{func() { s.destroy("app") }, sqs},
	} {
		if s.disturb(n, fault, step.operation, func() {
			time.Sleep(late)
			limit := patience - late
			if s.isRequestingAProvisioning() {
				limit += time.Minute // No list can show any sooner whether that request started one.
			}
			s.deploysBehindALock(limit, step.shared)
		}) {
			struck = true
			s.destroy("other")
			time.Sleep(time.Minute) // So that its next deploy does not reverse this Delete.
		}
	}
	s.has(s.target)
	return struck
}

// deploysBehindALock fails the test unless another stack has its two policies, and its answers, within the limit.
// If the disturbed event was detaching the shared one from a principal, only that answer may wait for proof as well.
func (s *story) deploysBehindALock(limit time.Duration, shared string) {
	s.t.Helper()
	var result stacksim.Result
	s.together(func() {
		result = s.deploy("other", resources{"Shared": s.target.gets(shared), "Own": s.target.gets(ec2)})
	}, func() {
		time.Sleep(limit)
		if attached := s.attached(s.target); !slices.Contains(attached, shared) || !slices.Contains(attached, ec2) {
			s.errorf("after %s the target has only %v", limit, attached)
		}
	})
	if shared != s3 && !s.target.isSet() {
		s.answeredWithin(limit+proofTime, result)
		result.Exchanges = slices.DeleteFunc(result.Exchanges, func(x *stacksim.Exchange) bool { return x.LogicalID == "Shared" })
	}
	s.answeredWithin(limit, result)
}

func TestTheProcessDiesAfterAnyOneCall(t *testing.T) {
	atEveryCall(t, func(s *story, n int32) bool { return s.lifetime(n, awssim.Fault{KillAfter: true}) }, bothServices)
}

func TestTheProcessDiesDuringASwapAtTheQuota(t *testing.T) {
	atEveryCall(t, func(s *story, n int32) bool {
		s.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.PolicyQuota, b.SetQuota = 1, 1 })
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.yields(s.target, sns)
		swap := func() { s.deployAndRollBack("app", resources{"Access": s.target.gets(sqs)}) }
		return s.disturb(n, awssim.Fault{KillAfter: true}, swap, func() {})
	}, bothServices)
}

func TestTheHolderIsPausedPastItsLease(t *testing.T) {
	// A pause before a call is the harder one: the holder has already decided to make it.
	atEveryCall(t, func(s *story, n int32) bool { return s.lifetime(n, awssim.Fault{PauseBefore: 45 * time.Second}) }, bothServices)
}

func TestAPausedHolderDoesNotDetachWhatWasClaimedMeanwhile(t *testing.T) {
	tell(t, func(s *story) {
		template := resources{"Access": s.target.gets(sns)}
		s.deploy("app", template)
		s.strike(1, calls("Detach"), awssim.Fault{PauseBefore: time.Minute})
		s.together(func() { s.destroy("app") }, func() {
			time.Sleep(5 * time.Second)
			s.deploy("other", template)
			s.changesNothing(func() { time.Sleep(2 * time.Minute) })
		})
		s.says(s.Logs(), "lock lost")
		s.destroy("other") // Had the old holder's ledger been written, this claim would be gone from it.
		s.has(s.target)
	}, everyKind)
}

func TestAnyCallGoesWrong(t *testing.T) {
	// Each run strikes every third call, and the three runs between them strike every call.
	const stride = 3
	for name, fault := range map[string]awssim.Fault{
		"reply lost": {LoseReply: true}, "500": {Status: 500}, "hang": {Hang: true}, "applied late": {ApplyLate: 2 * time.Second},
	} {
		for offset := range int32(stride) {
			t.Run(fmt.Sprint(name, " from call ", offset), func(t *testing.T) {
				tell(t, func(s *story) {
					var seen atomic.Int32
					s.strike(always, func(awssim.Call) bool { return seen.Add(1)%stride == offset }, fault)
					s.attachByHand(s.target, s3)
					s.deploy("app", resources{"Access": s.target.gets(sns, s3), "Twin": s.target.gets(sns)})
					s.deploy("app", resources{"Access": s.target.gets(sqs, s3)})
					s.destroy("app")
					s.has(s.target, s3)
				}, bothServices)
			})
		}
	}
}

func TestListsComeInManyPagesSomeEmpty(t *testing.T) {
	tell(t, func(s *story) {
		policies := s.awsPolicies(9)
		s.attachByHand(s.target, policies[:3]...)
		s.attachByHand(s.target, policies[8])
		s.deploy("app", resources{"Access": s.target.gets(policies[2:]...).with("PolicyArn", nameOf(sns))})
		s.has(s.target, append(policies, sns)...)
		s.destroy("app")
		s.has(s.target, policies[0], policies[1], policies[2], policies[8])
	}, everyKind, manyPages)
}

var manyPages = where(func(b *awssim.Behaviour) { b.PageSize, b.ShortPages = 2, true })

func TestAPermissionSetAndItsReferencesAreOnLaterPages(t *testing.T) {
	tell(t, func(s *story) {
		references := []string{"/A", "/B", "/C", "/D", "/E"}
		s.inMembers(references...)
		var last target
		for i := range 7 {
			last = s.create(s.target.kind, fmt.Sprint("set", i))
		}
		s.attachByHand(last, "/E")
		s.deploy("app", resources{"Access": last.gets(references...).with("PermissionSetArn", nil).with("PermissionSetName", "set6")})
		s.has(last, references...)
		s.destroy("app")
		s.has(last, "/E")
	}, permissionSet, manyPages)
}
