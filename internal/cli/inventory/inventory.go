// Package inventory reads what every role, user, group and permission set in an
// account holds, whether or not policylatch put it there. It only reads. Give it
// clients that pace their own calls.
package inventory

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin"

	"github.com/policylatch/policylatch/internal/aws/iamtarget"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/engine/drift"
	"github.com/policylatch/policylatch/internal/engine/stackwalk"
)

// Entity is a role, user, group or permission set, with its policies.
type Entity struct {
	Target attach.Target
	// Name is what people call it. It differs from the target's for a permission set.
	Name string
	targets.Identity

	Policies []attach.Policy
	Boundary attach.Policy
	// Inline names the inline policies. A permission set has at most one, named SetInlinePolicy here.
	Inline []string
	// Members are a group's users, and Accounts those that a permission set is provisioned to.
	Members, Accounts []string
}

// SetInlinePolicy stands for a permission set's inline policy, which has no name.
const SetInlinePolicy = "InlinePolicy"

// String spells the entity as a TARGET argument does, with a permission set by its name.
func (e Entity) String() string { return string(e.Target.Kind) + "/" + e.Name }

// Use is one managed policy on an entity.
type Use struct {
	Policy   attach.Policy
	Boundary bool
}

// Uses lists the attached policies, and then the boundary.
func (e Entity) Uses() []Use {
	var uses []Use
	for _, policy := range slices.Sorted(slices.Values(e.Policies)) {
		uses = append(uses, Use{Policy: policy})
	}
	if e.Boundary != "" {
		uses = append(uses, Use{Policy: e.Boundary, Boundary: true})
	}
	return uses
}

// Claim is a resource's hold on some policies of one target.
type Claim struct {
	ID string `json:"id"`
	attach.Owner
	// Name is how the resource is shown.
	Name     string          `json:"-"`
	Policies []attach.Policy `json:"-"`
	Boundary bool            `json:"-"`
	// Principal is the unique id of the principal that it was made for, if that is known.
	Principal string `json:"-"`
}

// Claims holds the claims of each target, by the target's key.
type Claims map[string][]Claim

// ClaimsIn gathers the table's claims that want a policy or a boundary. home is the command's region.
func ClaimsIn(contents drift.Contents, home string) Claims {
	claims := Claims{}
	for _, snapshot := range contents.Snapshots {
		l := snapshot.Ledger
		for _, claim := range drift.Claims(l) {
			if claim.Principal == l.Principal.ID {
				claims[l.Target.Key()] = append(claims[l.Target.Key()], Claim{
					ID: claim.ID, Owner: claim.Owner, Name: stackwalk.Name(claim.Owner, home),
					Policies: claim.Policies, Boundary: claim.Purpose == attach.Boundary, Principal: l.Principal.ID,
				})
			}
		}
	}
	return claims
}

// On lists the entity's claims. One that was made for an earlier principal of
// the same name is not among them.
func (c Claims) On(e Entity) []Claim {
	return slices.DeleteFunc(slices.Clone(c[e.Target.Key()]), func(claim Claim) bool {
		return claim.Principal != "" && claim.Principal != e.ID
	})
}

// Of lists the claims on one use of a policy.
func (c Claims) Of(e Entity, use Use) []Claim {
	return slices.DeleteFunc(c.On(e), func(claim Claim) bool {
		return claim.Boundary != use.Boundary || !use.Policy.In(claim.Policies)
	})
}

// Reader reads one account.
type Reader struct {
	IAM *iam.Client
	SSO *ssoadmin.Client
	// Progress is told how far a stage has come, from several goroutines. A total of 0 is unknown.
	Progress func(stage string, done, total int)
}

// Inline names one target's inline policies.
func (r Reader) Inline(ctx context.Context, target attach.Target) ([]string, error) {
	if target.Kind == attach.PermissionSet {
		out, err := r.SSO.GetInlinePolicyForPermissionSet(ctx,
			&ssoadmin.GetInlinePolicyForPermissionSetInput{InstanceArn: aws.String(target.InstanceARN()), PermissionSetArn: &target.Name})
		if err != nil || aws.ToString(out.InlinePolicy) == "" {
			return nil, err
		}
		return []string{SetInlinePolicy}, nil
	}
	return iamtarget.Adapter{Client: r.IAM}.InlineNames(ctx, target)
}
