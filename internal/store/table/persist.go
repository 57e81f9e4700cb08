package table

import (
	"context"
	"errors"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/lockddb"
)

// Persist repeats a call of lockddb's until the context ends. The lock gives up
// on a slow table within seconds, sooner than a new role's denials are waited out.
func Persist(ctx context.Context, call func() error) error {
	for denials := 0; ; {
		err := call()
		if ctx.Err() != nil || !errors.Is(err, lockddb.ErrUnanswered) {
			return err
		}
		if denial := retry.LastDenial(err); denial != nil {
			if denials++; denials > 1 {
				return denial
			}
		}
	}
}
