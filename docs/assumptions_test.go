package docs

import (
	"io/fs"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"testing"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/ddbsim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

const simulatorPage = "development/simulator.md"

// quoted returns what stands in backticks within each match of a pattern.
func quoted(t *testing.T, page, pattern string) (names []string) {
	for _, cell := range regexp.MustCompile(pattern).FindAllString(read(t, page), -1) {
		for _, name := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(cell, -1) {
			names = append(names, name[1])
		}
	}
	if len(names) == 0 {
		t.Fatalf("nothing in %s matches %s", page, pattern)
	}
	return names
}

func TestTheSimulatorsPageAndItsSwitchesAgree(t *testing.T) {
	exists := map[string]bool{}
	for prefix, owners := range map[string][]any{
		"": {&awssim.Behaviour{}, &stacksim.Config{}, &stacksim.Options{}}, "world.Options.": {&world.Options{}}, "World.": {&world.World{}},
		"Fault.": {&awssim.Fault{}}, "MemberAccount.": {&awssim.MemberAccount{}}, "Settings.": {&awssim.Settings{}}, "Cloud.": {&awssim.Cloud{}},
		"IAM.": {&awssim.IAM{}}, "SSO.": {&awssim.SSO{}}, "Org.": {&awssim.Org{}}, "Directory.": {&awssim.Directory{}}, "DynamoDB.": {&ddbsim.Service{}},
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
	named := quoted(t, simulatorPage, `(?m)\|[^|\n]*\|$`)
	for _, name := range named {
		if !exists[name] {
			t.Errorf("the simulator has no switch %s", name)
		}
	}
	for field := range reflect.TypeFor[awssim.Behaviour]().Fields() {
		if !slices.Contains(named, field.Name) {
			t.Errorf("%s has no row for the switch %s", simulatorPage, field.Name)
		}
	}
}

func TestEachCitedAssumptionHasARow(t *testing.T) {
	const firstCell = "(?m)^\\| `[a-z-]+` \\|"
	rows := quoted(t, simulatorPage, firstCell)
	check := func(file, name string) {
		if !slices.Contains(rows, name) {
			t.Errorf("%s cites the assumption %s, which has no row in %s", file, name, simulatorPage)
		}
	}
	for _, name := range quoted(t, "assumptions.md", firstCell) {
		check("assumptions.md", name)
	}
	citation := regexp.MustCompile(`assumptions?(?:\s|//)+([a-z]+(?:-[a-z]+)+)`)
	for _, dir := range []string{"../internal", "../handler", "../lockddb"} {
		if err := filepath.WalkDir(dir, func(file string, _ fs.DirEntry, err error) error {
			if filepath.Ext(file) == ".go" {
				for _, cited := range citation.FindAllStringSubmatch(read(t, file), -1) {
					check(file, cited[1])
				}
			}
			return err
		}); err != nil {
			t.Fatal(err)
		}
	}
}
