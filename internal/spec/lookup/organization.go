package lookup

import (
	"context"
	"errors"
	"time"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/org"
	"github.com/policylatch/policylatch/internal/core/timing"
	"github.com/policylatch/policylatch/internal/store/table"
	"github.com/policylatch/policylatch/lockddb"
)

// Organization reads the organisation's tree.
type Organization interface {
	Tree(context.Context) (*org.Tree, error)
}

const (
	treeKey = KeyPrefix + "organization"
	// maxTreeBytes leaves room for the lock in its item. A larger tree, of some 4,000 accounts, is not shared.
	maxTreeBytes = 380 << 10
)

// Tree is the organisation as it was at the given time or later. Organizations allows few
// calls, so events share one reading through the table, and only one of them reads at a time.
func (r *Resolver) Tree(ctx context.Context, from time.Time) (*org.Tree, error) {
	if r.locker == nil {
		return r.Organization.Tree(ctx)
	}
	for {
		tree, err := r.shareTree(ctx, from)
		if _, held := errors.AsType[*lockddb.HeldError](err); !held && !errors.Is(err, lockddb.ErrUnanswered) {
			return tree, err
		}
		if err := retry.Sleep(ctx, timing.SlowPoll); err != nil {
			return nil, err
		}
	}
}

func (r *Resolver) shareTree(ctx context.Context, from time.Time) (*org.Tree, error) {
	recent := func(item lockddb.Item) *org.Tree {
		// One that cannot be decoded is replaced.
		if tree, _ := decode[*org.Tree](r, item); tree != nil && !tree.Read.Before(from) {
			return tree
		}
		return nil
	}
	item, err := r.locker.Read(ctx, treeKey)
	if err != nil {
		return nil, r.tableFailure(err)
	}
	if tree := recent(item); tree != nil {
		return tree, nil
	}
	if holder, held := r.locker.Holder(item); held {
		return nil, &lockddb.HeldError{Key: treeKey, Holder: holder}
	}
	keep := lockddb.Change{Set: lockddb.Item{table.TTLAttribute: table.Number(time.Now().Add(2 * timing.EventLifetime).Unix())}}
	lease, item, err := r.locker.TryAcquire(ctx, treeKey, "reading of the organisation", keep)
	if err != nil {
		return nil, r.tableFailure(err)
	}
	var shared lockddb.Change
	tree := recent(item)
	if tree == nil {
		if tree, err = r.Organization.Tree(ctx); err == nil {
			shared.Set = encode(tree, 2*timing.EventLifetime)
		}
		if len(table.Text(shared.Set[table.DocumentAttribute])) > maxTreeBytes {
			shared.Set = nil
		}
	}
	parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), partingTime)
	defer cancel()
	// The tree is right without this write, and a lock that was not released runs out.
	_ = lease.Release(parting, shared)
	return tree, err
}
