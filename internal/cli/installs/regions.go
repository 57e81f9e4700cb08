package installs

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/account"
	"github.com/aws/aws-sdk-go-v2/service/account/types"

	"github.com/policylatch/policylatch/internal/aws/retry"
)

// Regions lists, in order, the regions that are enabled in the account.
func Regions(ctx context.Context, cfg aws.Config) ([]string, error) {
	pages := account.NewListRegionsPaginator(account.NewFromConfig(retry.Configure(cfg)), &account.ListRegionsInput{
		RegionOptStatusContains: []types.RegionOptStatus{types.RegionOptStatusEnabled, types.RegionOptStatusEnabledByDefault},
	})
	var regions []string
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, region := range page.Regions {
			regions = append(regions, aws.ToString(region.RegionName))
		}
	}
	slices.Sort(regions)
	return regions, nil
}

// Lookup is what one region has. With neither an Install nor an Err, it has no install.
type Lookup struct {
	Region  string
	Install *Install
	Err     error
}

// In reads the regions side by side. One that cannot be read does not stop the others.
func In(ctx context.Context, cfg aws.Config, regions []string) []Lookup {
	lookups := make([]Lookup, len(regions))
	var reads sync.WaitGroup
	for i, region := range regions {
		lookups[i].Region = region
		reads.Go(func() {
			if install, err := Read(ctx, cfg, region); err == nil {
				lookups[i].Install = &install
			} else if !errors.Is(err, ErrNone) {
				lookups[i].Err = err
			}
		})
	}
	reads.Wait()
	return lookups
}
