package cdk

import (
	"fmt"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// ForceDetachProps are the settings of a ForceDetach. Give Role or User.
type ForceDetachProps struct {
	Role awsiam.IRole
	User awsiam.IUser
	// DeleteInlinePolicies also deletes the principal's inline policies. It needs the provider's AllowInlineDeletion.
	DeleteInlinePolicies *bool

	Provider       *Provider
	ServiceTimeout awscdk.Duration
}

// ForceDetach clears a role or a user of its managed policies just before it is
// deleted or replaced. It tags the principal to allow that. Taking the construct
// off a live principal takes the tag off first, and so detaches nothing.
type ForceDetach struct {
	constructs.Construct
	resource awscdk.CustomResource
}

// Resource is the underlying custom resource.
func (f *ForceDetach) Resource() awscdk.CustomResource { return f.resource }

// NewForceDetach adds a Custom::ForceDetach.
func NewForceDetach(scope constructs.Construct, id *string, p *ForceDetachProps) *ForceDetach {
	p = orZero(p)
	d := newDraft(scope, props.ForceDetachType, p.Provider, p.ServiceTimeout, options{})
	d.setRole(p.Role)
	d.setUser(p.User)
	set(d, props.DeleteInlinePolicies, p.DeleteInlinePolicies)

	forceDetach := &ForceDetach{}
	forceDetach.resource = d.build(forceDetach, scope, id)
	for _, principal := range []awsiam.IIdentity{p.Role, p.User} {
		switch {
		case principal == nil:
		case principal.Node().DefaultChild() == nil:
			awscdk.Annotations_Of(forceDetach).AddWarningV2(new("policylatch:untaggedPrincipal"), new(fmt.Sprintf(
				"%s is imported, so it cannot be tagged from here. The deploy fails unless it has the tag %s=true, "+
					"and with that tag, removing this construct detaches its policies.", *principal.Node().Path(), attach.ForceDetachTag)), nil)
		default:
			awscdk.Tags_Of(principal.Node().DefaultChild()).Add(new(attach.ForceDetachTag), new("true"), nil)
		}
	}
	return forceDetach
}
