package docs

import (
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/ddbsim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

func TestEachAssumptionsSwitchExists(t *testing.T) {
	exists := map[string]bool{}
	for prefix, owners := range map[string][]any{
		"": {&awssim.Behaviour{}, &stacksim.Config{}, &stacksim.Options{}}, "world.Options.": {&world.Options{}},
		"Fault.": {&awssim.Fault{}}, "MemberAccount.": {&awssim.MemberAccount{}},
		"IAM.": {&awssim.IAM{}}, "SSO.": {&awssim.SSO{}}, "DynamoDB.": {&ddbsim.Service{}},
	} {
		for _, owner := range owners {
			for field := range reflect.TypeOf(owner).Elem().Fields() {
				exists[prefix+field.Name] = true
			}
			for method := range reflect.TypeOf(owner).Methods() {
				exists[prefix+method.Name] = true
			}
		}
	}
	named := 0
	for _, lastCell := range regexp.MustCompile(`(?m)\|[^|\n]*\|$`).FindAllString(read(t, "assumptions.md"), -1) {
		for _, name := range regexp.MustCompile("`[^`]+`").FindAllString(lastCell, -1) {
			if named++; !exists[strings.Trim(name, "`")] {
				t.Errorf("the simulator has no switch %s", name)
			}
		}
	}
	if named == 0 {
		t.Error("the page names no switch")
	}
}
