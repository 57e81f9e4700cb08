package scenarios

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

const theTable = `"` + world.Table + `"`

func TestTheTableIsMissing(t *testing.T) {
	tell(t, func(s *story) {
		s.Cloud.DynamoDB.DeleteTable(world.Table)
		s.changesNothing(func() {
			s.answeredWithin(time.Minute, s.deployFails("app", resources{"Access": s.target.gets(sns)}, theTable, "does not exist"))
		})
	}, bothServices)
}

func TestTheTableIsDenied(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.strike(always, calls("dynamodb"), awssim.Fault{Code: "AccessDeniedException", Status: http.StatusBadRequest})
		s.changesNothing(func() {
			s.answeredWithin(time.Minute, s.deployFails("new", resources{"Access": s.target.gets(sqs)}, theTable, "denied"))
			s.says(s.attempt(func() (stacksim.Result, error) { return s.Delete("app") }).Reason, theTable, "denied")
		})
		s.intercept(nil)
		s.destroy("app")
	}, bothServices)
}

func TestOnlyTheLockIsDenied(t *testing.T) {
	tell(t, func(s *story) {
		s.strike(always, until(25*time.Second, calls("UpdateItem")), awssim.Fault{Code: "AccessDeniedException", Status: http.StatusBadRequest})
		s.changesNothing(func() {
			s.answeredWithin(time.Minute, s.deployFails("app", resources{"Access": s.target.gets(sns)}, theTable, "denied"))
		})
	}, bothServices)
}

func TestTheTableIsThrottledForAWhile(t *testing.T) {
	tell(t, func(s *story) {
		s.strike(always, until(90*time.Second, calls("dynamodb")), awssim.Fault{Code: "ProvisionedThroughputExceededException", Status: http.StatusBadRequest})
		s.together(func() { s.deploy("app", oneEach(s.target, sns, sqs)) }, func() {
			s.changesNothing(func() { time.Sleep(90 * time.Second) })
		})
	}, bothServices, eitherFunctionTimeout)
}

func TestOnlyTheLockIsThrottledAndThatOutlastsServiceTimeout(t *testing.T) {
	tell(t, func(s *story) {
		s.strike(always, until(130*time.Second, calls("UpdateItem")), throttled)
		s.changesNothing(func() {
			s.deployFails("app", resources{"Access": s.target.gets(sns).with("ServiceTimeout", 120)}, theTable, "ServiceTimeout")
		})
	}, bothServices, eitherFunctionTimeout)
}

func TestTransactionsConflictAndEventualReadsAreStale(t *testing.T) {
	tell(t, func(s *story) {
		writes := 0
		s.Cloud.DynamoDB.SetStaleReads(time.Minute)
		s.Cloud.DynamoDB.SetConflicts(func(string) bool { writes++; return writes%3 == 0 })
		s.deploy("app", oneEach(s.target, sns, sqs, s3))
		s.deploy("app", oneEach(s.target, sqs, ec2))
		s.destroy("app")
	}, bothServices)
}

func TestThePolicyIsOutsideTheAllowList(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.changesNothing(func() {
			for _, spelling := range []string{admin, nameOf(admin), awsPolicy + "administratoraccess"} {
				s.deployFails("app", resources{"Access": s.target.gets(sns, sqs, spelling)}, "AllowedPolicies")
			}
		})
	}, everyKind, provider("AllowedPolicies", sns+","+sqs))
}

func TestTheReferenceIsOutsideTheAllowList(t *testing.T) {
	tell(t, func(s *story) {
		s.inMembers("/apps/Read", "/admin/Write")
		s.deploy("app", resources{"Access": s.target.gets("/apps/Read")})
		s.changesNothing(func() {
			s.deployFails("app", resources{"Access": s.target.gets("/admin/Write")}, "/admin/Write", "AllowedPolicies")
		})
	}, permissionSet, provider("AllowedPolicies", "arn:*:iam::*:policy/apps/*"))
}

func TestTheTargetIsOutsideTheAllowList(t *testing.T) {
	tell(t, func(s *story) {
		s.changesNothing(func() {
			s.deployFails("app", resources{"Access": s.target.gets(sns)}, s.target.name, "AllowedTargets")
			if !s.target.isSet() {
				// The path that counts is IAM's, not the one that the template writes.
				s.deployFails("path", resources{"Access": target{s.target.kind, "/apps/app"}.gets(sns)}, "AllowedTargets")
			}
		})
	}, everyKind, eitherPathBlind, provider("AllowedTargets", underApps))
}

func TestTheTargetIsOurOwn(t *testing.T) {
	tell(t, func(s *story) {
		_, err := s.Cloud.IAM.Create(awssim.Principal{Kind: s.target.kind, Name: "provider", Path: "/policylatch/"})
		s.must(err)
		s.changesNothing(func() {
			s.deployFails("app", resources{"Access": target{s.target.kind, "PROVIDER"}.gets(admin)}, "/policylatch/", "never a target")
		})
	}, everyPrincipal)
}

func TestIdentityCenterIsSwitchedOff(t *testing.T) {
	tell(t, func(s *story) {
		s.answeredWithin(time.Second, s.deployFails("app", resources{"Access": s.target.gets(sns)}, "IdentityCenterRegion"))
	}, permissionSet, provider("IdentityCenterRegion", "none"))
}

// createEvent is a hand-written Create for the story's target.
func (s *story) createEvent() stacksim.Event {
	return stacksim.Event{
		RequestType: stacksim.Create, LogicalID: "Access", ResourceType: "Custom::RolePolicyAttachment",
		ResourceProperties: properties{"RoleName": s.target.name, "PolicyArn": sns},
	}
}

// The function's client is the simulator's, in memory, and each URL is on one of the simulator's own two hosts.
func TestTheResponseURLIsNotS3s(t *testing.T) {
	tell(t, func(s *story) {
		good := s.Cloud.Bucket.NewURL("stack", "Access", "request")
		endpoint := *s.Cloud.Config(byHand).BaseEndpoint
		bad := []string{
			endpoint + "/not-a-bucket",
			endpoint + "/" + strings.TrimPrefix(good, "https://"),
			strings.Replace(good, "https://", "http://", 1),
			strings.Replace(good, "https://", "https://user@", 1),
			"not a URL",
		}
		s.goesUnheard()
		s.operate(func() {
			for _, url := range bad {
				event := s.createEvent()
				event.ResponseURL = url
				_, err := s.Engine.Send(event)
				s.must(err)
			}
		})
		if made := s.Cloud.Calls(); len(made) != 0 {
			s.t.Errorf("the function made calls: %v", made)
		}
		s.counted("Unanswered", len(bad))
	})
}

func TestTheStackIsAnotherAccounts(t *testing.T) {
	tell(t, func(s *story) {
		event := s.createEvent()
		event.StackID = "arn:aws:cloudformation:us-east-1:" + members[0] + ":stack/app/1"
		x, err := s.Engine.Send(event)
		s.must(err)
		answer, err := x.Wait(time.Second)
		s.must(err)
		s.says(answer.Status+" "+answer.Reason, "FAILED", "own account")
		s.has(s.target)
	})
}
