package scenarios

import (
	"cmp"
	"encoding/json"
	"maps"
	"sync"
	"testing"

	"github.com/policylatch/policylatch/internal/sim/world"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

var providerTemplate = sync.OnceValues(func() (*cfntemplate.Template, error) {
	return cfntemplate.Load("../../template.yaml")
})

// install evaluates template.yaml: it sets the function's environment, beneath
// any that the story gave, and returns the policy of the function's role.
func (s *setup) install(t *testing.T) []byte {
	must := func(err error) {
		if err != nil {
			t.Fatalf("template.yaml: %v", err)
		}
	}
	template, err := providerTemplate()
	must(err)
	region := cmp.Or(s.Cloud.Region, "us-east-1")
	parameters := map[string]string{"IdentityCenterRegion": cmp.Or(s.Cloud.SSORegion, region)}
	maps.Copy(parameters, s.Provider)
	evaluator := &cfntemplate.Evaluator{
		Template: template, Parameters: parameters, Region: region,
		AccountID: cmp.Or(s.Cloud.Account, account), Partition: cmp.Or(s.Cloud.Partition, "aws"),
		Resource: func(logicalID, _ string) (any, error) { return map[string]any{"Table": world.Table}[logicalID], nil },
	}
	must(evaluator.CheckParameters())

	variables, err := evaluator.Value(template.Root.Get("Globals").Get("Function").Get("Environment").Get("Variables"))
	must(err)
	environment := map[string]string{}
	for name, value := range variables.(map[string]any) {
		environment[name] = value.(string)
	}
	maps.Copy(environment, s.Environment)
	s.Environment = environment

	policies := template.Resource("Role").Properties.Get("Policies").Items
	if len(policies) != 1 {
		t.Fatalf("template.yaml: the role has %d inline policies, and the simulator enforces one", len(policies))
	}
	policy, err := evaluator.Value(policies[0].Get("PolicyDocument"))
	must(err)
	document, err := json.Marshal(policy)
	must(err)
	return document
}

// actions holds each action that the role allowed in any story so far, and
// whether it let a call through in one.
var actions = struct {
	sync.Mutex
	used map[string]bool
}{used: map[string]bool{}}

func recordActions(used, unused []string) {
	actions.Lock()
	defer actions.Unlock()
	for _, action := range unused {
		if !actions.used[action] {
			actions.used[action] = false
		}
	}
	for _, action := range used {
		actions.used[action] = true
	}
}
