package assigner

import (
	"context"
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/aws/assignments"
	"github.com/policylatch/policylatch/internal/core/assign"
	"github.com/policylatch/policylatch/internal/core/attach"
)

// provisionedReuse is how long one list of a set's accounts stands in for the lists of those that it lacks.
const provisionedReuse = 10 * time.Second

// lister lists one set's assignments. An account that does not have the set has none, which saves its call.
type lister struct {
	api assignments.Adapter
	set attach.Target

	// asking guards the rest. It is a channel, since it is held across a call.
	asking      chan struct{}
	provisioned []string
	asked       time.Time
	// many says that the set's accounts cannot be listed at one moment.
	many bool
}

func (e *Engine) newLister(set attach.Target) *lister {
	return &lister{api: e.Assignments, set: set, asking: make(chan struct{}, 1)}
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
	l.asking <- struct{}{}
	defer func() { <-l.asking }()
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
