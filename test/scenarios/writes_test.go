package scenarios

import (
	"fmt"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

func writesAtMost(attaches int) map[string]int {
	return map[string]int{"Attach": attaches, "Detach": 0, "PutRolePermissionsBoundary": 0, "PutUserPermissionsBoundary": 0}
}

func TestAnUpdateWritesOnlyWhatItChanges(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns, sqs)})
		time.Sleep(2 * time.Minute)
		s.callsAtMost(writesAtMost(1), func() { s.deploy("app", resources{"Access": s.target.gets(sns, sqs, s3)}) })
		time.Sleep(2 * time.Minute)
		s.callsAtMost(writesAtMost(0), func() {
			s.deploy("app", resources{"Access": s.target.gets(sns, sqs, s3).with("Trigger", "2")})
			s.deploy("twin", resources{"Access": s.target.gets(sns)})
		})
	}, everyKind)
}

func TestAnUnchangedBoundaryIsNotWrittenAgain(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Boundary": s.target.boundedBy(s3)})
		time.Sleep(2 * time.Minute)
		s.callsAtMost(writesAtMost(0), func() { s.deploy("app", resources{"Boundary": s.target.boundedBy(s3).with("Trigger", "2")}) })
	}, rolesAndUsers)
}

func TestOneMoreRoleIsOneWriteAndAMissingAttachmentIsPutBack(t *testing.T) {
	tell(t, func(s *story) {
		var roles []string
		for i := range 12 {
			roles = append(roles, s.create(awssim.Role, fmt.Sprint("worker", i)).name)
		}
		on := func(n int) resources {
			return resources{"Access": {Type: "Custom::PolicyAttachment", Properties: properties{"PolicyArn": sns, "Roles": roles[:n]}}}
		}
		s.deploy("app", on(10))
		time.Sleep(2 * time.Minute)
		s.callsAtMost(writesAtMost(1), func() { s.deploy("app", on(11)) })
		lost := target{awssim.Role, roles[3]}
		s.detachByHand(lost, sns)
		time.Sleep(2 * time.Minute)
		s.callsAtMost(writesAtMost(2), func() { s.deploy("app", on(12)) })
		s.has(lost, sns)
	})
}
