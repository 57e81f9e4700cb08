package diff

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/diff/declared"
	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/cli/offline/sandbox"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/spec/native"
)

// watch is a simulated account that records what a change does on its way. The simulation's lock guards it.
type watch struct {
	*sandbox.Account
	renamed map[string]string
	// aliases stand for the names that CloudFormation makes up, which differ from one deploy to the next. They are by nameKey.
	aliases map[string]string
	// setsOf holds the permission sets that each resource has named, by STACK.ID.
	setsOf map[string][]string

	// histories holds how each attachment has changed since record was called.
	histories map[attachment]*history
	changes   int
	// boundless are the targets that were without a boundary at some moment.
	boundless map[attach.Target]bool
	// arrivals holds the boundary that was in force when a policy first took effect.
	arrivals map[attachment]string
}

// attachment is a policy or a boundary on a target, spelled as the simulator does.
type attachment struct {
	target   attach.Target
	policy   string
	boundary bool
}

// history says whether an attachment was there before its first change and after its last.
type history struct {
	before, after bool
	// removedBy made the first removal, and addedBy the last addition.
	removedBy, addedBy string
}

func newWatch(s *sandbox.Account, renamed map[string]string) *watch {
	w := &watch{Account: s, renamed: renamed, aliases: map[string]string{}, setsOf: map[string][]string{}}
	w.record()
	s.SetsHaveAccounts, s.OnEvent, s.OnResource = true, w.sawEvent, w.sawResource
	s.Cloud.Observe(w.sawChange)
	return w
}

// record forgets what has happened so far.
func (w *watch) record() {
	w.Locked(func() {
		w.histories, w.boundless, w.arrivals = map[attachment]*history{}, map[attach.Target]bool{}, map[attachment]string{}
	})
}

func (w *watch) changeCount() (count int) {
	w.Locked(func() { count = w.changes })
	return count
}

func (w *watch) deploy(next *offline.Stack, options stacksim.Options) (stacksim.Result, error) {
	result, err := w.Deploy(next, options)
	for _, r := range result.After.Resources {
		kind := native.Of(r.Type).Kind
		if kind == "" || offline.Text(r.Properties[native.Of(r.Type).Name]) != "" {
			continue
		}
		id := declared.Label(next, w.Env, r.LogicalID)
		id = cmp.Or(w.renamed[id], id)
		w.Locked(func() { w.aliases[offline.NameKey(kind, offline.LastPart(r.PhysicalID))] = "{" + id + "}" })
	}
	return result, err
}

func (w *watch) sawChange(seen awssim.Change) {
	if seen.Inline {
		return
	}
	defer w.Lock()()
	key := attachment{sandbox.TargetOf(seen.Kind, seen.Target), seen.Policy, seen.Boundary}
	h := w.histories[key]
	if h == nil {
		h = &history{before: !seen.Added}
		w.histories[key] = h
	}
	w.changes++
	if h.after = seen.Added; seen.Added {
		h.addedBy = seen.Caller
	} else if h.removedBy == "" {
		h.removedBy = seen.Caller
	}
	state, _ := w.State(key.target)
	// IAM swaps boundaries in one call, which shows here as a removal with the other already in force.
	if seen.Boundary && state.Boundary == "" {
		w.boundless[key.target] = true
	}
	if seen.Added && !seen.Boundary && key.target.Kind != attach.PermissionSet {
		w.arrive(key, state.Boundary)
	}
}

func (w *watch) arrive(key attachment, boundary string) {
	if _, earlier := w.arrivals[key]; !earlier {
		w.arrivals[key] = boundary
	}
}

// sawResource is called under the lock.
func (w *watch) sawResource(r stacksim.Resource, targets []attach.Target) {
	for _, target := range targets {
		if id := r.StackName + "." + r.LogicalID; target.Kind == attach.PermissionSet && !slices.Contains(w.setsOf[id], target.Name) {
			w.setsOf[id] = append(w.setsOf[id], target.Name)
		}
	}
}

// sawEvent looks at a permission set's accounts whenever a resource that may have provisioned it is done.
func (w *watch) sawEvent(event stacksim.StackEvent) {
	if !strings.HasSuffix(event.Status, "_COMPLETE") {
		return
	}
	defer w.Lock()()
	for _, name := range w.setsOf[event.StackName+"."+event.LogicalID] {
		set, _ := w.Cloud.SSO.Get(name)
		for _, account := range slices.Sorted(maps.Keys(set.Accounts)) {
			for _, policy := range set.Accounts[account].Policies {
				w.arrive(attachment{target: sandbox.TargetOf(awssim.PermissionSetKind, set.ARN), policy: policy}, set.Accounts[account].Boundary)
			}
		}
	}
}

// name spells a target for a reader, with its alias if it has one.
func (w *watch) name(target attach.Target) (label string) {
	w.Locked(func() {
		if label = w.Label(target); w.aliases[target.Key()] != "" {
			label = string(target.Kind) + "/" + w.aliases[target.Key()]
		}
	})
	return label
}

// spell is a policy's ARN or reference, with its alias if it has one.
func (w *watch) spell(policy string) string {
	if alias := w.aliases[offline.NameKey(native.PolicyKind, offline.LastPart(policy))]; alias != "" {
		return strings.TrimSuffix(policy, offline.LastPart(policy)) + alias
	}
	return policy
}

// isToBeMade reports whether one of the stacks makes the target, which may be given by its logical id.
func (w *watch) isToBeMade(target attach.Target, stacks []*offline.Stack) bool {
	return w.IsExpected(target) || slices.ContainsFunc(stacks, func(s *offline.Stack) bool {
		r := s.Template.Resource(target.Name)
		return r != nil && native.Of(r.Type).Kind == target.Kind
	})
}
