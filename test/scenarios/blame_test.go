package scenarios

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

var eitherStop = either("a failure stops the provisioning", func(s *setup) { s.Cloud.Behaviour.StopAtFailedAccount = true })

// inOneRound runs deploys whose claims all meet before the first provisioning.
func (s *story) inOneRound(deploys ...func()) {
	s.t.Helper()
	s.must(s.Cloud.SSO.Busy(s.target.name, 5*time.Second))
	s.together(deploys...)
}

func TestThePolicyThatAWSNamesIsBlamedAtOnce(t *testing.T) {
	tell(t, func(s *story) {
		s.inMembers("/Rare2", "/team/Deploy")
		deploys := []func(){func() { s.deployFails("bad", oneEach(s.target, "/Rare"), "Not supported policy", "Rare") }}
		good := []string{sns, sqs, s3, "/Rare2", "/team/Deploy"}
		for i, policy := range good {
			deploys = append(deploys, func() { s.deploy(fmt.Sprint("good", i), oneEach(s.target, policy)) })
		}
		for _, change := range s.changes(func() { s.inOneRound(deploys...) }) {
			if strings.HasPrefix(change, "-") && change != removed("/Rare") {
				s.t.Errorf("an innocent policy was taken off: %s", change)
			}
		}
		s.has(s.target, good...)
		if n := s.provisionings(); n > 3 {
			s.t.Errorf("%d provisionings, want 3 at most", n)
		}
	}, permissionSet, provisionsSlowly, eitherStop)
}

func TestWhenAWSNamesNoPolicyTheOthersStillSucceed(t *testing.T) {
	tell(t, func(s *story) {
		s.Cloud.SSO.PutAccount(awssim.MemberAccount{ID: members[1], RoleQuota: 3})
		s.inOneRound(
			func() { s.deploy("first", oneEach(s.target, sns)) },
			func() { s.deploy("second", oneEach(s.target, sqs)) },
			func() { s.deployFails("big", resources{"Access": s.target.gets(s.awsPolicies(4)...)}, "quota") },
		)
		s.has(s.target, sns, sqs)
	}, permissionSet, conflicting, eitherStop)
}

// closeFirstOfThree closes the account that is provisioned first. The story then checks the accounts itself.
func (s *story) closeFirstOfThree() {
	s.t.Helper()
	s.must(s.Cloud.SSO.Assign(s.target.name, thirdMember))
	s.Cloud.SSO.PutAccount(awssim.MemberAccount{ID: members[0], Closed: true})
	s.owesProvisioning(s.target)
	time.Sleep(time.Minute)
}

func TestASkippedAccountNeedNotTakeAProvisioning(t *testing.T) {
	tell(t, func(s *story) {
		s.closeFirstOfThree()
		s.says(successReasons(s.deploy("app", resources{"Access": s.target.gets(sns)})), members[0])
		s.accountHas(members[1], sns)
		s.accountHas(thirdMember, sns)
		s.says(successReasons(s.destroy("app")), members[0])
		s.accountHas(members[1])
		s.accountHas(thirdMember)
	}, permissionSet, conflicting, provider("SkipAccounts", members[0]+",999999999999"), eitherStop,
		oneAtATime(eitherStale, either("very stale lists", func(s *setup) { s.Cloud.Behaviour.StaleFor = 50 * time.Second })[1:], manyPages))
}

func TestEveryAccountThatIsNotSkippedMustTakeIt(t *testing.T) {
	tell(t, func(s *story) {
		s.closeFirstOfThree()
		s.inMembers("/Rare")
		s.Cloud.SSO.PutAccount(awssim.MemberAccount{ID: members[0], Closed: true})
		s.Cloud.SSO.PutAccount(awssim.MemberAccount{ID: thirdMember, Closed: s.is("closed too")})
		s.firstFailure(s.try("app", resources{"Access": s.target.gets("/Rare")}), thirdMember)
		s.has(s.target)
		s.accountHas(members[1])
	}, permissionSet, conflicting, provider("SkipAccounts", members[0]), cases("closed too", "lacks the policy"), eitherStop, eitherStale)
}

func TestASkippedAccountThatIsHealthyIsProvisioned(t *testing.T) {
	tell(t, func(s *story) {
		s.doesNotSay(successReasons(s.deploy("app", resources{"Access": s.target.gets(sns)})), members[0])
		s.accountHas(members[0], sns)
	}, permissionSet, provider("SkipAccounts", members[0]))
}
