package chaos

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/world"
	"github.com/policylatch/policylatch/test/chaos/model"
)

// faults is a seed's mix. A float64 is a share of the function's calls.
type faults struct {
	// Habits stay on when the faults stop, and Storm adds to them until then.
	Habits, Storm awssim.Behaviour

	Throttles, Errors, Resets, LostReplies, Hangs, LateLandings, Kills, Pauses float64
	// Responses is a share of the answers' PUTs, and Neighbours of the changes to a principal.
	Responses, Neighbours float64
	// Focus aims the faults at the calls that change AWS, which are few.
	Focus bool

	TableConflicts, BusySets, ClosedAccount, Replays bool
	// Queue says that the provider has its queue, so that events can park.
	Queue bool
	// SlowPolls is in most seeds, since it halves their cost.
	SlowPolls bool
}

func drawFaults(d dice) faults {
	f := faults{Habits: awssim.Behaviour{
		PageSize: sometimes(d, 4, 1, 2, 3), ShortPages: d.oneIn(6),
		MissingHasNoPath: d.oneIn(2), SSORateLimit: d.oneIn(2), SSOConflicts: !d.oneIn(4), InstanceConflicts: d.oneIn(4),
		ReferenceNameClash: d.oneIn(2), ProvisionTime: 300 * time.Millisecond,
		URLStyle: pick(d, awssim.SignedV4, awssim.SignedV4, awssim.SignedV2),
	}}
	f.Storm = f.Habits
	f.Storm.Latency, f.Storm.ProvisionTime = sometimes(d, 3, 200*time.Millisecond), pick(d, 300*time.Millisecond, time.Second, 2*time.Second)
	quota := sometimes(d, 6, 1, 2, 2, 3)
	f.Storm.PolicyQuota, f.Storm.SetQuota = quota, quota
	if d.oneIn(12) {
		return f
	}
	f.Storm.StaleFor = sometimes(d, 3, 300*time.Millisecond, time.Second, 2*time.Second, 8*time.Second)
	f.Storm.NotFoundFor = sometimes(d, 4, 3*time.Second)
	f.Storm.ConcurrentModification, f.Storm.LostWrites = sometimes(d, 2, 0.3), sometimes(d, 2, 0.6)
	f.Storm.ProvisionJitter = sometimes(d, 8, 5*time.Second)
	f.Storm.Duplicates, f.Storm.DuplicateDelay = sometimes(d, 4, 0.3), pick(d, 0, time.Second, 20*time.Second, 3*time.Minute)
	f.Storm.DeliveryDelay = sometimes(d, 4, time.Second, 5*time.Second, 40*time.Second)

	f.Throttles, f.Errors, f.Resets = sometimes(d, 5, 0.05), sometimes(d, 5, 0.03), sometimes(d, 8, 0.03)
	f.LostReplies, f.Hangs, f.LateLandings = sometimes(d, 4, 0.04), sometimes(d, 6, 0.01), sometimes(d, 4, 0.015)
	f.Kills, f.Pauses = sometimes(d, 4, 0.008), sometimes(d, 5, 0.008)
	f.Responses, f.Neighbours, f.Focus = sometimes(d, 5, 0.3), sometimes(d, 4, 0.5), d.oneIn(2)
	f.TableConflicts, f.BusySets, f.ClosedAccount, f.Replays = d.oneIn(8), d.oneIn(8), d.oneIn(10), d.oneIn(4)
	return f
}

// add widens the mix by the families that the seed uses.
func (f *faults) add(used drawn) {
	both := func(edit func(*awssim.Behaviour)) { edit(&f.Habits); edit(&f.Storm) }
	if d, ok := used[Stale]; ok {
		f.Storm.StaleFor = pick(d, 20*time.Second, 45*time.Second, model.StaleBound, model.StaleBound)
		f.Storm.NotFoundFor = pick(d, f.Storm.NotFoundFor, f.Storm.NotFoundFor, 15*time.Second, model.StaleBound)
	}
	if d, ok := used[Throttling]; ok {
		both(func(b *awssim.Behaviour) { b.IAMRateLimit = true })
		f.Storm.Throttle = sometimes(d, 4, 0.2, 0.5)
	}
	if d, ok := used[Queue]; ok && !d.oneIn(4) {
		f.Queue = true
		f.Storm.LostMessages, f.Storm.RepeatedMessages = sometimes(d, 4, 0.1), sometimes(d, 3, 0.3)
		f.Storm.MessageDelay = sometimes(d, 4, 2*time.Second, 30*time.Second)
		if d.oneIn(8) {
			f.Storm.ProvisionTime = 20 * time.Second
		}
	}
	if d, ok := used[Habits]; ok {
		reattaches, bareStar, stops, key, cut := d.oneIn(2), d.oneIn(2), d.oneIn(2), d.oneIn(2), sometimes(d, 4, 100)
		both(func(b *awssim.Behaviour) {
			b.DeprecatedReattaches, b.BareStarMatchesNoARN, b.StopAtFailedAccount, b.CustomerKey, b.EventPropertiesLimit = reattaches, bareStar, stops, key, cut
		})
		unlisted, changedBack, wording := d.oneIn(2), d.oneIn(2), d.oneIn(2)
		both(func(b *awssim.Behaviour) {
			b.ClosedNotOutdated, b.ChangedBackIsLatest, b.ClosedIsTakingLonger = unlisted, changedBack, wording
		})
	}
	if d, ok := used[Assignments]; ok {
		f.Storm.AssignmentDeletionTime = pick(d, 500*time.Millisecond, 3*time.Second)
	}
	if d, ok := used[StuckProvisionings]; ok {
		f.Storm.StuckProvisionings = pick(d, 0.1, 0.3)
	}
	// Three that are stuck would use up the limit for good.
	if d, ok := used[ProvisioningLimit]; ok && !used.has(StuckProvisionings) {
		f.Storm.ProvisioningLimit, f.Storm.ProvisioningLimitError = awssim.ThreeUnfinished, pick(d, "", "ConflictException")
	}
	f.ClosedAccount = f.ClosedAccount || used.has(SkippedAccounts)
}

// answersWithin is the shortest ServiceTimeout that every event must be answered in.
// Faults that eat Lambda's time, or the way back, can defeat a shorter one.
func (f faults) answersWithin() time.Duration {
	if f.Kills+f.Pauses+f.Responses+f.Hangs+f.LateLandings > 0 || f.Storm.DeliveryDelay > 0 || f.Storm.MessageDelay > 0 || f.Storm.LostMessages > 0 {
		return 15 * time.Minute
	}
	return 0
}

func changesAWS(call awssim.Call) bool {
	return (call.Service == "iam" || call.Service == "sso") && !strings.HasPrefix(call.Operation, "Get") &&
		!strings.HasPrefix(call.Operation, "List") && !strings.HasPrefix(call.Operation, "Describe")
}

var throttlingCodes = map[string]string{"iam": "Throttling", "cloudformation": "Throttling", "lambda": "TooManyRequestsException"}

// inject decides the fate of a call, from the seed and the call alone.
func (s *simulation) inject(call awssim.Call) awssim.Fault {
	if call.Function == "" {
		return awssim.Fault{}
	}
	fault := s.drawFault(call)
	if fault != (awssim.Fault{}) {
		s.injected.Add(1)
		s.trace.note("fault  %s in %s:%s %+v", call.Caller, call.Service, call.Operation, fault)
	}
	if call.Service == "iam" && changesAWS(call) && s.world.Cloud.Chance(call, "neighbour", s.faults.Neighbours) {
		s.interfere(call)
	}
	return fault
}

func (s *simulation) drawFault(call awssim.Call) awssim.Fault {
	cloud, f, weight := s.world.Cloud, s.faults, 1.0
	if f.Focus {
		if weight = 0.3; changesAWS(call) {
			weight = 10
		}
	}
	strikes := func(name string, share float64) bool { return cloud.Chance(call, name, min(share*weight, 0.3)) }
	d := newDice(cloud.Draw(call, "fault"), 0)
	// After the on-failure function's last try nobody is left to answer.
	mortal := call.Function != world.OnFailureFunction || !strings.HasSuffix(call.Caller, "#3")
	switch pause := pick(d, 2*time.Second, 13*time.Second, 19*time.Second, 25*time.Second, 70*time.Second); {
	case mortal && strikes("kill", f.Kills):
		return pick(d, awssim.Fault{KillBefore: true}, awssim.Fault{KillAfter: true})
	case mortal && strikes("pause", f.Pauses):
		return pick(d, awssim.Fault{PauseBefore: pause}, awssim.Fault{PauseAfter: pause})
	case call.Service == "s3":
		if cloud.Chance(call, "response", f.Responses) {
			return pick(d, awssim.Fault{Status: 500}, awssim.Fault{Status: 503}, awssim.Fault{Reset: true}, awssim.Fault{Hang: true}, awssim.Fault{LoseReply: true})
		}
	case strikes("throttle", f.Throttles):
		if code := throttlingCodes[call.Service]; code != "" {
			return awssim.Fault{Code: code}
		}
		return awssim.Fault{Code: "ThrottlingException"}
	case strikes("error", f.Errors):
		return awssim.Fault{Status: 500}
	case strikes("reset", f.Resets):
		return awssim.Fault{Reset: true}
	case strikes("lose", f.LostReplies):
		return awssim.Fault{LoseReply: true}
	case strikes("hang", f.Hangs):
		return awssim.Fault{Hang: true}
	case strikes("late", f.LateLandings):
		return awssim.Fault{ApplyLate: time.Duration(1+d.IntN(2000)) * time.Millisecond}
	}
	return awssim.Fault{}
}

// interfere has a tool that does not take the lock write to a role while the call
// is on its way there. The policy that it moves is one that no stack has a say in.
func (s *simulation) interfere(call awssim.Call) {
	role := s.account.principals[0]
	if name, _, _ := strings.Cut(call.Resource, " "); !strings.EqualFold(name, role.Name) {
		return
	}
	s.injected.Add(1)
	client := iam.NewFromConfig(s.world.Cloud.Config("neighbour"), func(o *iam.Options) { o.Retryer = aws.NopRetryer{} })
	// The tool does not mind whether its write is taken.
	if slices.Contains(s.account.grants(role).Policies, s.account.spared) {
		_, _ = client.DetachRolePolicy(context.Background(), &iam.DetachRolePolicyInput{RoleName: &role.Name, PolicyArn: &s.account.spared})
	} else {
		_, _ = client.AttachRolePolicy(context.Background(), &iam.AttachRolePolicyInput{RoleName: &role.Name, PolicyArn: &s.account.spared})
	}
}

// startFaults switches the seed's faults on.
func (s *simulation) startFaults(d dice) {
	cloud := s.world.Cloud
	s.trace.note("the faults start")
	cloud.SetBehaviour(func(b *awssim.Behaviour) { *b = s.faults.Storm })
	cloud.Intercept(s.inject)
	if s.faults.TableConflicts {
		cloud.DynamoDB.SetConflicts(func(operation string) bool {
			return cloud.Chance(awssim.Call{Time: time.Now(), Operation: operation}, "conflict", 0.05)
		})
	}
	if s.faults.BusySets {
		check(cloud.SSO.Busy(pick(d, "", s.account.sets[0].Name), time.Duration(2+d.IntN(10))*time.Second))
	}
	unprovisionable := s.drawn.has(StuckProvisionings)
	if s.faults.ClosedAccount && d.oneIn(2) {
		s.trace.note("a member account is closed")
		s.account.closeMember(true)
		unprovisionable = unprovisionable || !s.drawn.has(SkippedAccounts)
	}
	if unprovisionable {
		for _, set := range s.account.sets {
			s.model.Unprovisionable(set)
		}
	}
}

// stopFaults also raises the quotas, as the operator of a stack that is stuck on one would.
func (s *simulation) stopFaults() {
	cloud := s.world.Cloud
	s.trace.note("the faults stop")
	cloud.Intercept(nil)
	cloud.SetBehaviour(func(b *awssim.Behaviour) { *b = s.faults.Habits })
	cloud.DynamoDB.SetConflicts(nil)
	s.account.closeMember(false)
	if s.drawn.has(StuckProvisionings) {
		// Only after the longest ServiceTimeout is a provisioning surely not just slow.
		time.Sleep(time.Hour)
	}
}
