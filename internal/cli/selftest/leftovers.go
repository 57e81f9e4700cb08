package selftest

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/policylatch/policylatch/internal/aws/pages"
	"github.com/policylatch/policylatch/internal/engine/stackwalk"
)

var ownStack = regexp.MustCompile(`^` + prefix + `[0-9a-f]{8}-[a-z-]+$`)

// Leftovers are the stacks of runs that did not clean up. All else that a run makes is in one of them.
type Leftovers struct {
	*clients
	Stacks []FoundStack
}

// FoundStack is a stack that a run made.
type FoundStack struct {
	Name    string    `json:"name"`
	Region  string    `json:"region"`
	Status  string    `json:"status"`
	Created time.Time `json:"created"`
}

// FindLeftovers looks in the regions for stacks that have both a run's name and its description. It changes nothing.
func FindLeftovers(ctx context.Context, cfg aws.Config, regions []string, options Options) (*Leftovers, error) {
	found := &Leftovers{clients: newClients(cfg, options), Stacks: []FoundStack{}}
	for _, region := range regions {
		client := found.cloudFormation(region)
		summaries, err := pages.All(ctx, cloudformation.NewListStacksPaginator(client, &cloudformation.ListStacksInput{StackStatusFilter: stackwalk.LiveStatuses()}),
			func(page *cloudformation.ListStacksOutput) []types.StackSummary { return page.StackSummaries })
		for i := 0; err == nil && i < len(summaries); i++ {
			err = found.consider(ctx, client, summaries[i])
		}
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(found.Stacks, func(a, b FoundStack) int { return cmp.Compare(a.Name, b.Name) })
	return found, nil
}

func (l *Leftovers) consider(ctx context.Context, client *cloudformation.Client, summary types.StackSummary) error {
	name, id := aws.ToString(summary.StackName), aws.ToString(summary.StackId)
	if !ownStack.MatchString(name) || slices.ContainsFunc(l.stacks, func(s *stack) bool { return s.id == id }) {
		return nil
	}
	template, err := client.GetTemplateSummary(ctx, &cloudformation.GetTemplateSummaryInput{StackName: &id})
	if err != nil || aws.ToString(template.Description) != description {
		return err
	}
	region := client.Options().Region
	l.newStack(region, name).id = id
	l.Stacks = append(l.Stacks, FoundStack{name, region, string(summary.StackStatus), aws.ToTime(summary.CreationTime)})
	return nil
}
