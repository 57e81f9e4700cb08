package assigner

import (
	"context"
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/aws/assignments"
	"github.com/policylatch/policylatch/internal/core/assign"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/parallel"
)

// provisionedReuse is how long one list of a set's accounts stands in for the lists of those that it lacks.
const provisionedReuse = 10 * time.Second

// lister lists one set's assignments. An account that does not have the set has none, which saves its call.
type lister struct {
	api assignments.Adapter
	set attach.Target

	// asking guards the rest.
	asking      parallel.Mutex
	provisioned []string
	asked       time.Time
	// many says that the set's accounts cannot be listed at one moment.
	many bool
}

func (e *Engine) newLister(set attach.Target) *lister {
	return &lister{api: e.Assignments, set: set}
}

func (l *lister) list(ctx context.Context, account string) (listing assign.Listing, err error) {
	if listing.At, err = l.lacked(ctx, account); err != nil || !listing.At.IsZero() {
		return listing, err
	}
	listing.At = time.Now()
	listing.Assignees, err = l.api.List(ctx, l.set, account)
	return listing, err
}

// lacked is when the account was seen not to have the set, or zero.
func (l *lister) lacked(ctx context.Context, account string) (time.Time, error) {
	l.asking.Lock()
	defer l.asking.Unlock()
	if now := time.Now(); !l.many && now.Sub(l.asked) > provisionedReuse {
		accounts, whole, err := l.api.Provisioned(ctx, l.set)
		if err != nil {
			return time.Time{}, err
		}
		l.provisioned, l.asked, l.many = accounts, now, !whole
	}
	if l.many || slices.Contains(l.provisioned, account) {
		return time.Time{}, nil
	}
	return l.asked, nil
}
