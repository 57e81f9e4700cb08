package selftest

import (
	"fmt"

	"github.com/policylatch/policylatch/internal/core/attach"
)

// story is a series of deploys, with what the targets must hold after each.
type story struct {
	name        string
	targetCount int
	play        func(*storyRun)
	// only, if set, is the one kind of target that the story is for.
	only attach.Kind
	// makesTarget says that the story deploys its target itself. Otherwise a shared stack holds it.
	makesTarget bool
	// startsAttached says that the first target is made with the first policy on it.
	startsAttached bool
	// assigns says that the story gives its set to the user's group, and attaches no policy.
	assigns bool
}

var stories = []story{
	{name: "attach", targetCount: 1, play: attachAndDelete},
	{name: "twin", targetCount: 1, play: deleteOneTwin},
	{name: "rename", targetCount: 1, play: rename},
	{name: "replacement", targetCount: 2, play: replace},
	{name: "rollback", targetCount: 2, play: rollBackAReplacement},
	{name: "failed-creation", targetCount: 2, play: deleteAFailedCreation, startsAttached: true},
	{name: "ten-at-once", targetCount: 2, play: tenAtOnce},
	{name: "teardown", targetCount: 1, play: tearDown, makesTarget: true},
	{name: "no-rollback", targetCount: 2, play: replaceWithoutRollback, only: attach.Role},
	{name: "role-deletion", targetCount: 1, play: deleteARoleUnderAPolicy, only: attach.Role, makesTarget: true},
	{name: "set-update", targetCount: 1, play: updateANativeSet, only: attach.PermissionSet, makesTarget: true},
	{name: "assignment", targetCount: 1, play: assignAGroup, only: attach.PermissionSet, assigns: true},
}

// finish deletes the story's last stack, after which none of its grants may be left.
func (s *storyRun) finish(label string) {
	s.delete(label)
	s.expect("after the last delete")
}

func attachAndDelete(s *storyRun) {
	g := s.grant(0, 0)
	s.deploy(first, s.declare("Attachment", g))
	s.expect("after the creation", g)
	s.finish(first)
}

// deleteOneTwin has two stacks declare one attachment, and deletes the one that attached it.
func deleteOneTwin(s *storyRun) {
	g := s.grant(0, 0)
	s.deploy(first, s.declare("Attachment", g))
	s.deploy(twin, s.declare("Attachment", g))
	s.delete(first)
	s.expect("after one of two stacks that declare it was deleted", g)
	s.finish(twin)
}

// rename changes a logical id, so that the old resource's Delete follows the new one's Create.
func rename(s *storyRun) {
	g := s.grant(0, 0)
	s.deploy(first, s.declare("Before", g))
	s.deploy(first, s.declare("After", g))
	s.expect("after the logical id changed", g)
	s.finish(first)
}

func replace(s *storyRun) {
	before, after := s.grant(0, 0), s.grant(1, 1)
	s.deploy(first, s.declare("Attachment", before))
	s.deploy(first, s.declare("Attachment", after))
	s.expect("after the replacement", after)
	s.finish(first)
}

func rollBackAReplacement(s *storyRun) {
	before, after := s.grant(0, 0), s.grant(1, 1)
	s.deploy(first, s.declare("Attachment", before))
	happened := s.deployToFail(s.declare("Attachment", after).failingAfter("Attachment"), rollBack, "UPDATE_ROLLBACK_COMPLETE")
	if s.err == nil {
		s.answers[rollbackForm] = formOfRollback(s.stack(first).events, happened, "Attachment")
	}
	s.expect("after the rollback", before)
	s.finish(first)
}

// deleteAFailedCreation fails a creation as a stack set's instance does, with no rollback
// status. The policy that it adopted must stay, and the one that it attached must go.
func deleteAFailedCreation(s *storyRun) {
	found, added := s.grant(0, 0), s.grant(1, 1)
	// The function must find the policy there, or it would rightly take it for its own.
	s.expect("before the creation", found)
	r := resources{"Adopted": s.plan.attachment(found), "Added": s.plan.attachment(added)}
	r["Adopted"].Properties["IfAlreadyAttached"] = "Adopt"
	s.deployToFail(r.failingAfter("Adopted", "Added"), deleteStack, deleted)
	s.expect("after the failed stack was deleted", found)
}

// tenAtOnce has ten resources compete for a target's lock: all for one target if the
// lane has ten policies, and otherwise for two, with repeats.
func tenAtOnce(s *storyRun) {
	var grants []grant
	r := resources{}
	for i := range 10 {
		g := s.grant(i/len(s.lane.policies)%2, i)
		grants, r[fmt.Sprint("Attachment", i)] = append(grants, g), s.plan.attachment(g)
	}
	s.deploy(first, r)
	s.expect("after the creation", grants...)
	s.finish(first)
}

// tearDown deletes a stack that holds both a target and an attachment to it.
func tearDown(s *storyRun) {
	if s.lane.region != s.plan.install.Region {
		s.err = errOtherRegion
		return
	}
	g := s.grant(0, 0)
	s.deploy(first, resources{g.target.logicalID: s.plan.targetResource(g.target), "Attachment": s.plan.attachment(g)})
	s.expect("after the creation", g)
	s.dropOthersPolicies(g.target)
	s.delete(first)
	s.expectGone("after the delete", g.target)
}
