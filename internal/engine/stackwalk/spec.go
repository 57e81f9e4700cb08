package stackwalk

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/owner"
	"github.com/policylatch/policylatch/internal/core/timing"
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

// NewSpecs returns a Specs that looks names up without the table. It asks each
// question of IAM and Identity Center once, and does not wait for a name to appear.
func NewSpecs(iam lookup.IAM, sso lookup.SSO, directory lookup.Directory, organization lookup.Organization) Specs {
	clients := &remembering{IAM: iam, SSO: sso}
	resolver := lookup.New(clients, clients, nil, "", nil)
	resolver.Since, resolver.Directory, resolver.Organization = time.Now().Add(-timing.CreationPatience), directory, organization
	return Specs{resolver}
}

// Of is what the resource declares, read as the function would read it today.
// An error is an Unrecoverable, or else a failure to ask AWS.
func (s Specs) Of(ctx context.Context, d Deployed) (attach.Spec, error) {
	declaration, err := parse(d)
	if err != nil {
		return attach.Spec{}, err
	}
	spec, err := s.resolver.Resolve(ctx, declaration)
	if _, refused := errors.AsType[*props.Error](err); refused {
		return attach.Spec{}, Unrecoverable{err}
	}
	return spec, err
}

// Options is the part of Of that needs no call.
func Options(d Deployed) (attach.Options, error) {
	declaration, err := parse(d)
	return declaration.Options, err
}

func parse(d Deployed) (props.Declaration, error) {
	if err := d.Legible(func(property string) bool { return !slices.Contains(props.Common(), property) }); err != nil {
		return props.Declaration{}, Unrecoverable{err}
	}
	stack, err := arn.Parse(d.StackID)
	if err != nil {
		return props.Declaration{}, err
	}
	declaration, err := props.Parse(d.Type, d.Properties, attach.Account{Partition: stack.Partition, ID: stack.AccountID})
	if err != nil {
		return props.Declaration{}, Unrecoverable{err}
	}
	return declaration, nil
}
