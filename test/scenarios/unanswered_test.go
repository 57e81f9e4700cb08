package scenarios

import (
	"encoding/json"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

// outlasted has the next request to provision meet the fault, and take far longer than those after it.
// This AWS does not refuse them meanwhile, so the first would end last, with the set as it was then.
func (s *story) outlasted(fault awssim.Fault) {
	var requests atomic.Int32
	s.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.SSOConflicts, b.ProvisionTime = false, 4*time.Minute })
	s.intercept(func(call awssim.Call) awssim.Fault {
		if call.Operation != "ProvisionPermissionSet" {
			return awssim.Fault{}
		}
		if requests.Add(1) == 1 {
			return fault
		}
		s.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.ProvisionTime = time.Second })
		return awssim.Fault{}
	})
}

// isRequestingAProvisioning reports whether the table has a request to provision in flight.
func (s *story) isRequestingAProvisioning() bool {
	items, err := json.Marshal(s.Cloud.DynamoDB.Items(world.Table))
	s.must(err)
	return strings.Contains(string(items), `\"unanswered\":{\"inFlight\":true`)
}

func TestAProvisioningThatWeNeverHeardOfDoesNotUndoALaterOne(t *testing.T) {
	for name, fault := range map[string]awssim.Fault{"reply lost": {LoseReply: true}, "crash": {KillAfter: true}} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				s.outlasted(fault)
				s.deploy("first", resources{"Access": s.target.gets(sns)})
				s.doesNotSay(successReasons(s.deploy("second", resources{"Access": s.target.gets(sqs)})), "Not proven")
				time.Sleep(5 * time.Minute)
				s.accountHas(members[0], sns, sqs)
			}, permissionSet, eitherStale, queueOrNot)
		})
	}
}

func TestALostReplyDoesNotDelayTheEventThatMetIt(t *testing.T) {
	tell(t, func(s *story) {
		s.outlasted(awssim.Fault{LoseReply: true})
		s.answeredWithin(15*time.Second, s.deploy("app", resources{"Access": s.target.gets(sns)}))
		time.Sleep(5 * time.Minute)
	}, permissionSet)
}

func TestARoleThatMayNotListProvisioningsGoesOnAndSaysSo(t *testing.T) {
	tell(t, func(s *story) {
		s.strike(1, calls("Provision"), awssim.Fault{LoseReply: true})
		s.deploy("first", resources{"Access": s.target.gets(sns)})
		s.strike(always, calls("ListPermissionSetProvisioningStatus"), awssim.Fault{Status: 400, Code: "AccessDeniedException"})
		s.says(successReasons(s.deploy("second", resources{"Access": s.target.gets(sqs)})), "Not proven", "sso:ListPermissionSetProvisioningStatus")
		s.accountHas(members[0], sns, sqs)
	}, permissionSet)
}
