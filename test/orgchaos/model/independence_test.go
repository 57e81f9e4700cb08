package model

import (
	"go/build"
	"strings"
	"testing"
)

// A model that used the function's code would share its mistakes. The model of
// events, which imports the same simulators, has a test that follows their imports.
func TestTheModelImportsNothingOfTheFunction(t *testing.T) {
	pkg, err := build.ImportDir(".", 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, imported := range pkg.Imports {
		switch own, isOwn := strings.CutPrefix(imported, "github.com/policylatch/policylatch/"); {
		case !isOwn, own == "internal/sim/awssim", own == "internal/sim/stacksim", own == "test/chaos/model":
		default:
			t.Errorf("it imports %s", own)
		}
	}
}
