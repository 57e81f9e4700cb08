package main

import (
	"strings"
	"testing"
)

const root = "../.."

func TestEveryMutantStillApplies(t *testing.T) {
	for _, m := range all() {
		if sources, err := m.apply(root); err != nil || len(sources) == 0 {
			t.Errorf("%s changes %d files: %v", m.name, len(sources), err)
		}
	}
}

func TestAnEditMustMatchOnce(t *testing.T) {
	for _, e := range []edit{{"go.mod", "no such text", ""}, {"go.mod", "github.com", ""}, {"missing.go", "package", ""}} {
		if _, err := (mutant{edits: []edit{e}}).apply(root); err == nil || !strings.Contains(err.Error(), "no longer applies") {
			t.Errorf("%+v: got %v", e, err)
		}
	}
}
