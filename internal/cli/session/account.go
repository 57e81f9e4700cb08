package session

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
)

// IdentityCenterFlag adds the flag whose value OpenAccount takes.
func IdentityCenterFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("identity-center-region", "", "where to look for permission sets, or none (default: the install's IdentityCenterRegion, or else --region)")
}

// OpenAccount connects for a command that reads a whole account, and that works
// without an install too. It fails only if AWS cannot be used at all.
func (s *Session) OpenAccount(ctx context.Context, identityCenterRegion string) (inventory.Account, error) {
	if err := s.connect(ctx, s.table()); err != nil {
		return inventory.Account{}, err
	}
	caller, err := s.Caller(ctx)
	if err != nil {
		return inventory.Account{}, err
	}
	a, region := inventory.Account{ID: aws.ToString(caller.Account), Profile: s.Profile, SkipSets: identityCenterRegion == "none"}, s.AWS.Region
	switch err := s.findInstall(ctx); {
	case err == nil:
		region, a.ManagesSets = s.Provider.SSO.Options().Region, !s.TableOnly && !s.Provider.IdentityCenterOff
		if a.Table, a.ClaimsErr = s.Scanner.ReadTable(ctx); a.ClaimsErr == nil {
			a.Claims = inventory.ClaimsIn(a.Table, s.AWS.Region)
		}
	case !errors.Is(err, installs.ErrNone):
		a.ClaimsErr = err
	}
	if !a.SkipSets {
		region = cmp.Or(identityCenterRegion, region)
	}
	cfg := retry.Configure(s.AWS)
	a.Reader = inventory.Reader{IAM: iam.NewFromConfig(cfg), SSO: ssoadmin.NewFromConfig(cfg, func(o *ssoadmin.Options) { o.Region = region }), Progress: s.Progress}
	return a, nil
}
