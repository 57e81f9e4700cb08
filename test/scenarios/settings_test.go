package scenarios

import (
	"testing"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

func TestAnotherAccountsTableIsRefused(t *testing.T) {
	tell(t, func(s *story) {
		s.Setenv("POLICYLATCH_TABLE", "arn:aws:dynamodb:us-east-1:"+members[0]+":table/"+world.Table)
		s.changesNothing(func() { s.firstFailure(s.try("app", resources{"Access": s.target.gets(sns)}), members[0], "account") })
		if items := s.Cloud.DynamoDB.Items(world.Table); len(items) > 0 {
			s.t.Errorf("%d items were written", len(items))
		}
	})
}

func TestAnAllowListThatIsSetButEmptyIsRefused(t *testing.T) {
	for _, list := range []string{"POLICIES", "TARGETS", "BOUNDARIES", "REMOVALS"} {
		t.Run(list, func(t *testing.T) {
			tell(t, func(s *story) {
				for stack, value := range map[string]string{"empty": "", "blank": " ", "comma": ","} {
					s.Setenv("POLICYLATCH_ALLOWED_"+list, value)
					s.changesNothing(func() {
						s.firstFailure(s.try(stack, resources{"Access": s.target.gets(sns)}), "POLICYLATCH_ALLOWED_"+list)
					})
				}
			})
		})
	}
}

func TestAStarAllowsEverythingThoughArnLikeGoesByField(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, admin)
		s.deploy("app", resources{"Only": s.target.getsOnly(sns), "Boundary": s.target.boundedBy(s3)})
		s.destroy("app")
		s.has(s.target)
	}, where(func(b *awssim.Behaviour) { b.BareStarMatchesNoARN = true }))
}
