package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin"
	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/cli/installs"
	"github.com/policylatch/policylatch/internal/cli/inventory"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/engine/drift"
)

// wholeAccount is a connection for the commands that read a whole account, and
// that work without an install too.
type wholeAccount struct {
	*session
	inventory.Account
	// claimsErr is why the install or its table could not be read.
	claimsErr error
}

func identityCenterFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("identity-center-region", "", "where to look for permission sets, or none (default: the install's IdentityCenterRegion, or else --region)")
}

// openAccount fails only if AWS cannot be used at all.
func (o options) openAccount(ctx context.Context, c *console, identityCenterRegion string) (*wholeAccount, error) {
	cfg, err := o.loadAWS(ctx, c, o.givenTable())
	if err != nil {
		return nil, err
	}
	s := &session{console: c, aws: cfg}
	caller, err := s.caller(ctx)
	if err != nil {
		return nil, err
	}
	a, region := &wholeAccount{session: s}, cfg.Region
	installErr := s.findInstall(ctx, o.givenTable())
	if installErr == nil {
		region = s.provider.SSO.Options().Region
	}
	if identityCenterRegion != "none" {
		region = cmp.Or(identityCenterRegion, region)
	}
	a.Account = inventory.Account{
		ID: aws.ToString(caller.Account), Profile: o.profile, Denied: denied, SkipSets: identityCenterRegion == "none",
		ManagesSets: installErr == nil && !s.tableOnly && !s.provider.IdentityCenterOff,
		Reader: inventory.Reader{
			IAM: iam.NewFromConfig(retry.Configure(cfg)), Progress: c.stage,
			SSO: ssoadmin.NewFromConfig(retry.Configure(cfg), func(o *ssoadmin.Options) { o.Region = region }),
		},
	}
	switch {
	case installErr == nil:
		a.Claims, a.claimsErr = s.claims(ctx)
	case !errors.Is(installErr, installs.ErrNone):
		a.claimsErr = installErr
	}
	return a, nil
}

// claims reads the claims of every target that want a policy or a boundary.
func (s *session) claims(ctx context.Context) (inventory.Claims, error) {
	contents, err := s.scanner.ReadTable(ctx)
	if err != nil {
		return nil, err
	}
	claims := inventory.Claims{}
	for _, snapshot := range contents.Snapshots {
		l := snapshot.Ledger
		for _, claim := range drift.Claims(l) {
			if claim.Principal == l.Principal.ID {
				claims[l.Target.Key()] = append(claims[l.Target.Key()], inventory.Claim{
					ID: claim.ID, Owner: claim.Owner, Policies: claim.Policies, Boundary: claim.Purpose == attach.Boundary, Principal: l.Principal.ID,
				})
			}
		}
	}
	return claims, nil
}
