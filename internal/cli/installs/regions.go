package installs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/account"
	"github.com/aws/aws-sdk-go-v2/service/account/types"
	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/aws/pages"
	"github.com/policylatch/policylatch/internal/aws/refusal"
	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/engine/coverage"
)

var regionPattern = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`)

// Regions is the --regions flag of a command that walks regions. Empty means all that are enabled.
type Regions []string

// AddFlag adds the flag. It says what the command looks for.
func (r *Regions) AddFlag(cmd *cobra.Command, sought string) {
	cmd.Flags().Func("regions", "the `regions` in which to look for "+sought+" (default: all that are enabled)", func(list string) error {
		for region := range strings.SplitSeq(list, ",") {
			if region = strings.TrimSpace(region); !regionPattern.MatchString(region) {
				return fmt.Errorf("--regions has %q; give regions such as eu-west-1, joined by commas", region)
			}
			*r = append(*r, region)
		}
		return nil
	})
}

// List is the regions to walk, in order. The configuration's own and the needed ones are always among them.
func (r Regions) List(ctx context.Context, cfg aws.Config, needed ...string) (regions []string, gaps coverage.Gaps) {
	regions = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r, needed, []string{cfg.Region}))))
	if len(r) > 0 {
		return regions, coverage.Noted("any region but %s, as --regions says", strings.Join(regions, ", "))
	}
	enabled, err := pages.All(ctx, account.NewListRegionsPaginator(account.NewFromConfig(retry.Configure(cfg)), &account.ListRegionsInput{
		RegionOptStatusContains: []types.RegionOptStatus{types.RegionOptStatusEnabled, types.RegionOptStatusEnabledByDefault},
	}), func(page *account.ListRegionsOutput) []types.Region { return page.Regions })
	for _, region := range enabled {
		regions = append(regions, aws.ToString(region.RegionName))
	}
	return slices.Compact(slices.Sorted(slices.Values(regions))), coverage.Unread(err, "the other regions, which --regions can name")
}

// Unreached words the errors of a walk, by region. Nobody can deploy in a region that
// a service control policy closes, so that is only noted, unless the region is needed.
func Unreached(sought string, errs map[string]error, needed ...string) (gaps coverage.Gaps) {
	var closed []string
	for _, region := range slices.Sorted(maps.Keys(errs)) {
		if refusal.DeniedBy(errs[region], refusal.ServiceControlPolicy) && !slices.Contains(needed, region) {
			closed = append(closed, region)
		} else {
			gaps = append(gaps, coverage.Unread(errs[region], "%s in %s", sought, region)...)
		}
	}
	if len(closed) > 0 {
		gaps = append(gaps, coverage.Noted("%s, which a service control policy closes", strings.Join(closed, ", "))...)
	}
	return gaps
}

// Others is In for the regions that the flag selects.
func (r Regions) Others(ctx context.Context, cfg aws.Config, needed ...string) ([]Install, coverage.Gaps) {
	regions, gaps := r.List(ctx, cfg, needed...)
	found, unread := In(ctx, cfg, regions, needed...)
	return found, append(gaps, unread...)
}

// In reads the installs of the regions, but for the configuration's own.
func In(ctx context.Context, cfg aws.Config, regions []string, needed ...string) ([]Install, coverage.Gaps) {
	found, errs := Each(regions, func(region string) (Install, error) {
		if region == cfg.Region {
			return Install{}, ErrNone
		}
		return Read(ctx, cfg, region)
	})
	maps.DeleteFunc(errs, func(_ string, err error) bool { return errors.Is(err, ErrNone) })
	return found, Unreached("whether there is an install", errs, needed...)
}

// Each reads the regions side by side. One that cannot be read does not stop the others.
func Each[T any](regions []string, read func(region string) (T, error)) (found []T, errs map[string]error) {
	values, failures := make([]T, len(regions)), make([]error, len(regions))
	var reads sync.WaitGroup
	for i, region := range regions {
		reads.Go(func() { values[i], failures[i] = read(region) })
	}
	reads.Wait()
	errs = map[string]error{}
	for i, region := range regions {
		if failures[i] != nil {
			errs[region] = failures[i]
		} else {
			found = append(found, values[i])
		}
	}
	return found, errs
}
