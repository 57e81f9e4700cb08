package selftest

import (
	"slices"
	"strings"
)

// question is one of AWS's unconfirmed behaviours. No answer fails a story.
type question struct {
	name, text string
	// meanings explains each answer.
	meanings map[string]string
}

var (
	rollbackForm = &question{"replacement-rollback", "How is a replacement rolled back?", map[string]string{
		"delete-new-id": "The events show no update back: the new physical id is only deleted.",
		"update-old-id": "The events show an update back that names the old physical id.",
		"update-new-id": "The events show an update back that names the new physical id.",
	}}
	replacementWithoutRollback = &question{"replacement-without-rollback", "May a custom resource be replaced with rollback disabled?", map[string]string{
		"allowed": "Yes.",
		"refused": "No. Change a resource's attachments with rollback on.",
	}}
	roleDeletion = &question{"forced-delete", "Is a role deleted while it has another stack's policy?", map[string]string{
		"deleted": "Yes.",
		"refused": "No. The role's delete fails until the policy is detached.",
	}}
	setUpdate = &question{"native-set-update", "Does an update of a native permission set remove our policies?", map[string]string{
		"kept":     "No, not when it lists none of its own.",
		"stripped": "Yes. Change the attachment's Trigger with each update of the set.",
	}}
	questions = []*question{rollbackForm, replacementWithoutRollback, roleDeletion, setUpdate}
)

// formOfRollback reads how a replaced resource was rolled back. history is the whole
// stack's, and happened is the deploy that failed. It assumes that an update back
// shows as UPDATE_IN_PROGRESS, with the physical id that its request names.
func formOfRollback(history, happened events, logicalID string) string {
	created := slices.IndexFunc(history, func(e event) bool { return e.logicalID == logicalID && e.status == "CREATE_COMPLETE" })
	began := slices.IndexFunc(happened, func(e event) bool { return e.status == "UPDATE_ROLLBACK_IN_PROGRESS" })
	if created < 0 || began < 0 {
		return ""
	}
	for _, e := range happened[began:] {
		switch {
		case e.logicalID != logicalID || e.status != "UPDATE_IN_PROGRESS":
		case e.physicalID == history[created].physicalID:
			return "update-old-id"
		default:
			return "update-new-id"
		}
	}
	return "delete-new-id"
}

// refusesReplacement recognises "Replacement type updates not supported on stack with disable-rollback".
func refusesReplacement(reason string) bool {
	return strings.Contains(strings.ToLower(reason), "replacement type updates")
}

func replaceWithoutRollback(s *storyRun) {
	before, after := s.grant(0, 0), s.grant(1, 1)
	s.deploy(first, s.declare("Attachment", before))
	switch happened := s.try(first, s.declare("Attachment", after), keepAsItIs); {
	case happened.status() == "UPDATE_COMPLETE":
		s.answers[replacementWithoutRollback] = "allowed"
		s.expect("after the replacement", after)
	case refusesReplacement(happened.failure().reason):
		// The function may or may not have been asked first, so only the end state is certain.
		s.answers[replacementWithoutRollback] = "refused"
	default:
		s.fail("a deploy ended in %s", happened)
	}
	s.finish(first)
}

// deleteARoleUnderAPolicy deletes a role's stack while another stack has a policy on the role.
func deleteARoleUnderAPolicy(s *storyRun) {
	g := s.grant(0, 0)
	s.deploy(holder, resources{g.target.logicalID: s.plan.targetResource(g.target)})
	s.deploy(first, s.declare("Attachment", g))
	s.expect("after the creation", g)
	s.dropOthersPolicies(g.target)
	switch happened := s.tryToDelete(holder); {
	case happened.status() == deleted:
		s.answers[roleDeletion] = "deleted"
		s.delete(first)
	case strings.Contains(happened.failure().reason, "must detach all policies"):
		s.answers[roleDeletion] = "refused"
		s.finish(first)
		s.delete(holder)
	default:
		s.fail("a delete ended in %s", happened)
	}
	s.expectGone("after both stacks were deleted", g.target)
}

// updateANativeSet changes only the description of a permission set that lists no policy.
func updateANativeSet(s *storyRun) {
	g := s.grant(0, 0)
	set := s.plan.targetResource(g.target)
	s.deploy(holder, resources{g.target.logicalID: set})
	s.deploy(first, s.declare("Attachment", g))
	s.expect("after the creation", g)
	set.Properties["Description"] = "Made and updated by policylatch selftest"
	s.deploy(holder, resources{g.target.logicalID: set})
	wrong := s.watch("after the set's update", func() (string, error) { return s.compare([]grant{g}) })
	if s.err == nil {
		s.answers[setUpdate] = map[bool]string{true: "kept", false: "stripped"}[wrong == ""]
	}
	s.finish(first)
	s.delete(holder)
}
