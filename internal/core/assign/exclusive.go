package assign

import (
	"fmt"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
)

// Survey is what a request finds in all its accounts before it changes any, so that
// MaxRemovals and IfAlreadyAttached: Fail can refuse it whole.
type Survey struct {
	// Excess is what Exclusive is to delete, and Left what the allow-lists keep it from deleting.
	Excess []Removal
	Left   List
	// Found are the rule's own assignments that were there before any rule.
	Found List
}

// NeedsSurvey reports whether the request must look at every account first.
func (r *Request) NeedsSurvey() bool { return r.removes() || r.refusesFound() }

func (r *Request) removes() bool {
	return (r.Op == Apply || r.Op == Repair) && r.Spec.Exclusive != attach.Shared && !r.Rollback && !r.NoRemovals
}

func (r *Request) refusesFound() bool {
	return r.Op == Apply && r.Spec.IfAlreadyAttached == attach.Fail && !r.Rollback
}

// Unclaimed is those of an account's assignments that the survey is about: no rule wants them, and
// Fail refuses them or Exclusive deletes them. The set must be read after the listing. The caller finds their names, and tells Note of each.
func (r *Request) Unclaimed(set *Set, id string, listing Listing) []attach.Assignee {
	account := set.Account(id)
	return slices.DeleteFunc(slices.Clone(listing.Assignees), func(assignee attach.Assignee) bool {
		a, own := account.Assignment(assignee), assignee.In(r.Spec.Rule.Assignees)
		concerned := own && r.refusesFound() && a.Origin != ledger.Ours || !own && r.removes()
		return !concerned || !listing.exists(a) || len(set.Wanting(account, assignee)) > 0
	})
}

// Note adds an unclaimed assignment to the survey.
func (s *Survey) Note(r *Request, limits attach.Limits, set attach.Target, account string, assignee attach.Assignee) {
	setName := r.Spec.Rule.SetNames[set.Name]
	places, spelt := r.Tree.Places(account), Spell(setName, assignee, account)
	switch {
	case assignee.In(r.Spec.Rule.Assignees):
		s.Found.add(spelt)
	case r.Spec.Except.MatchAssignee(assignee):
	case allowed(limits, set, setName, assignee, places):
		s.Excess = append(s.Excess, Removal{Assignee: assignee, Places: places, Seq: r.Seq})
	default:
		s.Left.add(spelt)
	}
}

// Refusal is why the request must fail with nothing changed, given the surveys of its sets so far, or "".
func (r *Request) Refusal(surveys map[attach.Target]Survey) string {
	var found, excess List
	for _, set := range r.Spec.Targets {
		found.merge(surveys[set].Found)
		for _, removal := range surveys[set].Excess {
			excess.add(Spell(r.Spec.Rule.SetNames[set.Name], removal.Assignee, removal.Places[0]))
		}
	}
	switch {
	case found.Len() > 0:
		return fmt.Sprintf("IfAlreadyAttached is Fail, and these assignments exist already: %s. Delete them, or use Keep or Adopt.", found)
	case excess.Len() > r.Spec.MaxRemovals:
		return fmt.Sprintf("Exclusive would delete at least %d assignments, and MaxRemovals is %d, so nothing was changed. "+
			"Declare them, put them in Except, or raise MaxRemovals: %s.", excess.Len(), r.Spec.MaxRemovals, excess)
	}
	return ""
}

// excess is what the survey found here, less what a rule has claimed or we have deleted since.
func (v *Visit) excess() []Removal {
	return slices.DeleteFunc(slices.Clone(v.job.excess[v.Account.ID]), func(removal Removal) bool {
		a := v.Account.Assignment(removal.Assignee)
		deleted := a.Intent == "" && !a.Deleted.Before(v.job.Since)
		return deleted || len(v.job.Set.Wanting(v.Account, removal.Assignee)) > 0
	})
}

// remove returns the delete of an unclaimed assignment. It is noted first, for a rollback to put back.
func (v *Visit) remove(cover *Cover, removal Removal) *Operation {
	op := v.operation(Delete, removal.Assignee, ledger.Excluded, nil)
	noted := slices.ContainsFunc(cover.Removed, func(r Removal) bool { return r.Seq == removal.Seq && r.Assignee.Is(removal.Assignee) })
	// No rollback undoes an operator's repair, or brings back what was to go with its last rule.
	if !noted && v.job.Op != Repair && !op.before.goesWithRules() {
		cover.Removed, op.notedIn = append(cover.Removed, removal), cover
	}
	return op
}

// forgetRemoval is for a delete that turned out to remove nothing.
func (op *Operation) forgetRemoval() {
	if cover := op.notedIn; cover != nil {
		last := slices.MaxFunc(cover.Removed, func(a, b Removal) int { return int(a.Seq - b.Seq) }).Seq
		cover.Removed = slices.DeleteFunc(cover.Removed, func(r Removal) bool { return r.Seq == last && r.Assignee.Is(op.Assignee) })
		op.notedIn = nil
	}
}

func (v *Visit) rolledBack(removal Removal) bool {
	return v.job.Rollback && removal.Seq > v.job.Committed
}

// putBack returns the creates that undo the rule's removals.
func (v *Visit) putBack() (creates []*Operation) {
	for _, removal := range v.cover().Removed {
		if v.rolledBack(removal) && !slices.ContainsFunc(creates, func(op *Operation) bool { return op.Assignee.Is(removal.Assignee) }) {
			// It is somebody else's again, even if a rule has made it anew meanwhile.
			if a := v.Account.Assignment(removal.Assignee); a.Origin == ledger.Ours {
				a.Origin = ledger.Found
			}
			creates = append(creates, v.operation(Create, removal.Assignee, ledger.PutBack, removal.Places))
		}
	}
	return creates
}

func (v *Visit) forgetPutBack(op *Operation) {
	if cover := v.cover(); op.Reason == ledger.PutBack {
		cover.Removed = slices.DeleteFunc(cover.Removed, func(r Removal) bool { return v.rolledBack(r) && r.Assignee.Is(op.Assignee) })
	}
}

func (rule *Rule) excludes() bool { return rule.Exclusive != attach.Shared && rule.Stage == Applied }

// excluding is an exclusive rule that forbids the assignment and may delete it, or nil. Not even Keep
// then holds it once its last rule has gone. That is how a name struck from such a rule goes.
func (v *Visit) excluding(assignee attach.Assignee) *Rule {
	if !v.allows(assignee, v.places()) {
		return nil
	}
	for _, rule := range v.job.Set.Covering(v.Account) {
		// One whose stack is being deleted is going too, and the order of the Deletes must not matter.
		going := v.job.Teardown && rule.Owner.StackID == v.job.Owner.StackID
		if rule.excludes() && !going && !rule.Except.MatchAssignee(assignee) {
			return rule
		}
	}
	return nil
}

// Spell names an assignment as an entry of AllowedAssignments would.
func Spell(setName string, assignee attach.Assignee, account string) string {
	return strings.Join([]string{setName, assignee.String(), account}, ":")
}
