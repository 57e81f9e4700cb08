package model

import (
	"go/build"
	"path"
	"strings"
	"testing"
)

// A model that used the function's code would share its mistakes.
func TestTheModelImportsNothingOfTheFunction(t *testing.T) {
	const module = "github.com/policylatch/policylatch/"
	var visit func(directory string)
	visit = func(directory string) {
		pkg, err := build.ImportDir(path.Join("../../..", directory), 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, imported := range pkg.Imports {
			switch own, isOwn := strings.CutPrefix(imported, module); {
			case !isOwn:
			case strings.HasPrefix(own, "internal/sim/"), own == "internal/spec/cfntemplate", own == "internal/spec/guard", own == "internal/spec/awspolicy":
				visit(own)
			default:
				t.Errorf("%s imports %s", directory, own)
			}
		}
	}
	visit("test/chaos/model")
}
