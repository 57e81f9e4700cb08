package docs

import (
	"regexp"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

func TestTheTriggerRecipeOutlivesAnUpdateThatStripsThePermissionSet(t *testing.T) {
	template := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(read(t, "cloudformation.md"))[1]
	withoutTrigger := regexp.MustCompile(` *Trigger: .*\n`).ReplaceAllString(template, "")
	for text, want := range map[string][]string{template: {"arn:aws:iam::aws:policy/ReadOnlyAccess"}, withoutTrigger: nil} {
		synctest.Test(t, func(t *testing.T) {
			w := world.New(world.Options{Stacks: stacksim.Config{SetUpdateStripsAll: true}})
			defer w.Close()
			for _, duration := range []string{"PT4H", "PT8H"} {
				parameters := map[string]string{"InstanceArn": w.Cloud.SSO.InstanceARN, "SessionDuration": duration}
				if result, err := w.Deploy("app", text, parameters, stacksim.Options{}); err != nil || !result.OK() {
					t.Fatalf("%v\n%s", err, result)
				}
			}
			if set, _ := w.Cloud.SSO.Get("Developers"); !slices.Equal(set.Policies, want) {
				t.Errorf("the set has %v, want %v", set.Policies, want)
			}
		})
	}
}
