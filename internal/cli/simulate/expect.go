package simulate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/cli/offline/sandbox"
)

func (n *narration) expect(next *step, report *stepReport) error {
	target, err := n.Locate(next.Target)
	if err != nil {
		return err
	}
	var (
		state  *sandbox.TargetState
		exists bool
		label  string
	)
	n.Locked(func() {
		label = n.Label(target)
		if state, exists = n.State(target); !exists {
			state = nil
		}
	})
	report.Targets = []targetOutcome{{Target: label, Before: state, After: state}}
	switch {
	case next.action == expectGoneAction && exists:
		return fmt.Errorf("%s was expected to be gone, but it exists", label)
	case next.action == expectGoneAction:
		n.out.Line(offline.Green, "As expected, %s is gone.", label)
	case !exists:
		return fmt.Errorf("%s was expected, but it does not exist", label)
	case !holdsJust(state, next.Policies):
		return fmt.Errorf("%s was expected to have %s, but it has %s", label, cmp.Or(offline.OneLine(strings.Join(next.Policies, ", ")), "no policies"), state)
	default:
		n.out.Line(offline.Green, "As expected, %s has %s.", label, state)
	}
	return nil
}

// holdsJust reports whether the written policies and the held ones name each other, none left over.
func holdsJust(t *sandbox.TargetState, written []string) bool {
	held := slices.Clone(t.Policies)
	if t.Boundary != "" {
		held = append(held, sandbox.BoundaryPrefix+t.Boundary)
	}
	for _, want := range offline.SortedSet(written) {
		want, wantBoundary := strings.CutPrefix(want, sandbox.BoundaryPrefix)
		i := slices.IndexFunc(held, func(have string) bool {
			have, isBoundary := strings.CutPrefix(strings.ToLower(have), sandbox.BoundaryPrefix)
			want := strings.ToLower(want)
			return isBoundary == wantBoundary && (have == want || strings.HasSuffix(have, "/"+strings.TrimPrefix(want, "/")))
		})
		if i < 0 {
			return false
		}
		held = slices.Delete(held, i, i+1)
	}
	return len(held) == 0
}
