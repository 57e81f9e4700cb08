package stacksim

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

func (f fixture) api() *cloudformation.Client {
	return cloudformation.NewFromConfig(f.cloud.Config("test"))
}

// history reads a stack's events through the API, and returns them oldest first.
func (f fixture) history(stack string) (lines string, events []types.StackEvent) {
	for pages := cloudformation.NewDescribeStackEventsPaginator(f.api(), &cloudformation.DescribeStackEventsInput{StackName: &stack}); pages.HasMorePages(); {
		for _, e := range must(pages.NextPage(f.Context())).StackEvents {
			lines, events = *e.LogicalResourceId+" "+string(e.ResourceStatus)+"; "+lines, append([]types.StackEvent{e}, events...)
		}
	}
	return strings.TrimSuffix(lines, "; "), events
}

func TestStackEventsCarryThePropertiesThatWereTried(t *testing.T) {
	simulate(t, Config{}, func(f fixture) {
		f.cloud.SetBehaviour(func(b *awssim.Behaviour) { b.PageSize, b.ShortPages = 3, true })
		f.deploy(Options{}, custom("A", "Id: a"))
		f.deploy(Options{}, custom("A", "Id: a, Update: FAILED"))
		lines, events := f.history("s")
		f.equal(lines, "s CREATE_IN_PROGRESS; A CREATE_IN_PROGRESS; A CREATE_COMPLETE; s CREATE_COMPLETE; s UPDATE_IN_PROGRESS; A UPDATE_IN_PROGRESS; A UPDATE_FAILED; "+
			"s UPDATE_ROLLBACK_IN_PROGRESS; A UPDATE_IN_PROGRESS; A UPDATE_COMPLETE; s UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS; s UPDATE_ROLLBACK_COMPLETE")
		f.equal(*events[0].ResourceStatusReason+"; "+*events[7].ResourceStatusReason, "User Initiated; The following resource(s) failed to update: [A]. ")
		for i, want := range map[int]bool{2: false, 5: true, 6: true, 8: false} {
			f.equal(strings.Contains(*events[i].ResourceProperties, `"Update":"FAILED"`) == want, "true")
		}
		f.cloud.SetBehaviour(func(b *awssim.Behaviour) { b.EventPropertiesLimit = 9 })
		_, events = f.history("s")
		f.equal(aws.ToString(events[2].ResourceProperties), `{"Id":"a"`)
	})
}

func TestANestedStackIsAResourceOfItsRoot(t *testing.T) {
	simulate(t, Config{}, func(f fixture) {
		f.deploy(Options{Nested: true, FailAtEnd: true}, custom("A", "Id: a"))
		lines, _ := f.history("s-root")
		f.equal(lines, "s-root CREATE_IN_PROGRESS; Nested CREATE_IN_PROGRESS; Nested CREATE_COMPLETE; s-root ROLLBACK_IN_PROGRESS; "+
			"Nested DELETE_IN_PROGRESS; Nested DELETE_COMPLETE; s-root ROLLBACK_COMPLETE")
		f.equal(len(must(f.api().ListStacks(f.Context(), nil)).StackSummaries), "2")
		gone := must(f.api().ListStacks(f.Context(), &cloudformation.ListStacksInput{StackStatusFilter: []types.StackStatus{"DELETE_COMPLETE"}})).StackSummaries
		f.equal([]any{len(gone), *gone[0].StackName}, "[1 s]")
		lines, _ = f.history(*gone[0].StackId)
		f.equal(strings.Contains(lines, "s CREATE_COMPLETE; s DELETE_IN_PROGRESS"), "true")
	})
}

func TestAStackThatCannotBeDeletedListsWhatIsLeft(t *testing.T) {
	simulate(t, Config{}, func(f fixture) {
		f.deploy(Options{}, custom("Needed", "Id: n"), custom("Stuck", "Id: s, Delete: FAILED", "DependsOn: Needed"), custom("Gone", "Id: g"))
		f.equal(must(f.Delete("s", Options{})).Status, "DELETE_FAILED")
		left := map[string]types.ResourceStatus{}
		for _, r := range must(f.api().ListStackResources(f.Context(), &cloudformation.ListStackResourcesInput{StackName: new("s")})).StackResourceSummaries {
			left[*r.LogicalResourceId] = r.ResourceStatus
		}
		f.equal(left, "map[Needed:CREATE_COMPLETE Stuck:DELETE_FAILED]")
	})
}
