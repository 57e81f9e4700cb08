package stackwalk

import (
	"context"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/owner"
	"github.com/policylatch/policylatch/internal/spec/lookup"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// Ours reports whether the resource is one that policylatch has created. Another
// provider may use the same type names, but not our form of physical id.
func (r Resource) Ours() bool {
	return r.Created() && props.IsOurs(r.Type) && owner.KindOfID(r.PhysicalID) == owner.RecordedID
}

// Unrecoverable says why what a resource declares cannot be known without a deploy.
type Unrecoverable struct{ error }

// Specs turns deployed properties into what they declare. It is safe for concurrent use.
type Specs struct{ resolver *lookup.Resolver }

// NewSpecs returns a Specs that looks names up without the table, and asks each
// question of AWS once.
func NewSpecs(iam lookup.IAM, sso lookup.SSO) Specs {
	clients := &remembering{IAM: iam, SSO: sso}
	return Specs{lookup.New(clients, clients, nil, "", nil)}
}

// Of is what the resource declares, read as the function would read it today.
// An error is an Unrecoverable, or else a failure to ask AWS.
func (s Specs) Of(ctx context.Context, d Deployed) (attach.Spec, error) {
	if err := d.Legible(func(property string) bool { return !slices.Contains(props.Common(), property) }); err != nil {
		return attach.Spec{}, Unrecoverable{err}
	}
	stack, err := arn.Parse(d.StackID)
	if err != nil {
		return attach.Spec{}, err
	}
	declaration, err := props.Parse(d.Type, d.Properties, attach.Account{Partition: stack.Partition, ID: stack.AccountID})
	if err != nil {
		return attach.Spec{}, Unrecoverable{err}
	}
	spec, err := s.resolver.Resolve(ctx, declaration)
	if _, refused := errors.AsType[*props.Error](err); refused {
		return attach.Spec{}, Unrecoverable{err}
	}
	return spec, err
}
