package stacksim

import (
	"context"
	"fmt"
	"maps"
	"slices"
)

// cleanupTries is how often a Delete is tried in cleanup before it is abandoned.
const cleanupTries = 3

// sweep deletes the garbage and each resource that keep does not have, in the
// reverse of the outgoing definitions' order. With nothing to keep the whole
// stack goes. A resource whose Delete then fails is not abandoned, and those that
// it depends on are not deleted.
func (o *operation) sweep(phase Phase, outgoing []*definition, keep *definition) error {
	o.phase = phase
	o.pause()
	o.locked(func() { o.stack.collect(keep) })
	return teardownOrder(outgoing).walk(context.Background(), carryOn, func(ctx context.Context, id string) error {
		var doomed []Resource
		o.locked(func() {
			for i := range o.stack.garbage {
				if o.stack.garbage[i].LogicalID == id {
					doomed = append(doomed, o.stack.garbage[i])
				}
			}
		})
		for _, r := range doomed {
			o.stagger(ctx, id)
			if err := o.dispose(ctx, r, keep != nil); err != nil {
				return err
			}
		}
		return nil
	})
}

// collect moves unwanted resources to the garbage, and takes out of it repeats and ids that are live again.
func (s *stack) collect(keep *definition) {
	seen := map[[2]string]bool{}
	s.listed = nil
	for _, id := range slices.Sorted(maps.Keys(s.resources)) {
		r, wanted := s.resources[id], false
		if keep != nil {
			_, wanted = keep.graph[id]
		}
		if wanted {
			seen[[2]string{id, r.PhysicalID}] = true
			continue
		}
		s.garbage = append(s.garbage, r)
		delete(s.resources, id)
	}
	s.garbage = slices.DeleteFunc(s.garbage, func(r Resource) bool {
		key := [2]string{r.LogicalID, r.PhysicalID}
		repeat := seen[key]
		seen[key] = true
		return repeat
	})
}

func (o *operation) dispose(ctx context.Context, r Resource, inCleanup bool) error {
	abandon := r.deletionPolicy == "Retain" || r.deletionPolicy == "RetainExceptOnCreate" && o.phase != RollbackCleanup ||
		o.phase == Teardown && slices.Contains(o.options.Skip, r.LogicalID)
	if abandon {
		r.Status = "DELETE_SKIPPED"
		o.record(r, r.Status, "")
	} else {
		err := o.remove(ctx, r)
		if err != nil && !inCleanup {
			return err
		}
		for try := 1; err != nil && try < cleanupTries; try++ {
			o.pause()
			err = o.remove(ctx, r)
		}
		abandon, r.Status = err != nil, "DELETE_FAILED"
	}
	o.locked(func() {
		s := o.stack
		s.garbage = slices.DeleteFunc(s.garbage, func(g Resource) bool { return g.LogicalID == r.LogicalID && g.PhysicalID == r.PhysicalID })
		if abandon && r.PhysicalID != "" {
			s.abandoned = append(s.abandoned, r)
		}
	})
	return nil
}

func (o *operation) remove(ctx context.Context, r Resource) error {
	if r.PhysicalID != "" {
		o.record(r, "DELETE_IN_PROGRESS", "")
		if _, err := o.perform(ctx, Delete, r, r); err != nil {
			o.record(r, "DELETE_FAILED", err.Error())
			return fmt.Errorf("%s: %w", r.LogicalID, err)
		}
	}
	o.record(r, "DELETE_COMPLETE", "")
	return nil
}
