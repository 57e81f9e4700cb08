package drift

import (
	"context"

	"github.com/policylatch/policylatch/internal/aws/pace"
)

// width is how many targets of one service are read at a time, which is enough to take every turn.
const width = 4

type paces struct {
	iam, identityCenter, cloudFormation, scan *pace.Limiters
}

func newPaces() paces {
	all := pace.New()
	return paces{all, all, all, all}
}

func paced(ctx context.Context, limiters *pace.Limiters) context.Context {
	return pace.With(ctx, limiters)
}
