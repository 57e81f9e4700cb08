package table

import (
	"context"
	"errors"

	"github.com/policylatch/policylatch/lockddb"
)

// Persist repeats a call of lockddb's that went unanswered, until the context ends.
func Persist(ctx context.Context, call func() error) error {
	for {
		if err := call(); ctx.Err() != nil || !errors.Is(err, lockddb.ErrUnanswered) {
			return err
		}
	}
}
