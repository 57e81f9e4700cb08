package orgaccess

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/org"
)

func randomReport(random *rand.Rand) *Report {
	tree := org.Tree{Management: "a0", Units: map[string]org.Unit{"u0": {Name: "Root"}}, Accounts: map[string]org.Account{}}
	for i := 1; i < 6; i++ {
		tree.Units[fmt.Sprint("u", i)] = org.Unit{Name: fmt.Sprint(i), Parent: fmt.Sprint("u", random.IntN(i))}
	}
	for i := range 30 {
		tree.Accounts[fmt.Sprint("a", i)] = org.Account{Name: "same", Parent: fmt.Sprint("u", random.IntN(6)), Inactive: random.IntN(10) == 0}
	}
	r := &Report{Organization: tree}
	for group := range 3 {
		for _, set := range []string{"A", "B"} {
			unit, strays := fmt.Sprint("u", random.IntN(3)), random.IntN(3)
			for i := range 31 { // The last has left the organisation.
				if account := fmt.Sprint("a", i); slices.Contains(tree.Places(account), unit) != (random.IntN(15) < strays) {
					r.Assignments = append(r.Assignments, Assignment{Principal: attach.Assignee{Kind: attach.Group, ID: fmt.Sprint(group), Name: "same"}, Set: set, Account: account})
				}
			}
		}
	}
	return r
}

// A rule's scope is the judge of what a place stands for.
func TestLinesStandForExactlyTheAssignments(t *testing.T) {
	exceptions := 0
	for seed := range uint64(60) {
		r, byUnit := randomReport(rand.New(rand.NewPCG(seed, 0))), seed%4 != 0
		got, want := map[string]int{}, map[string]int{}
		for _, a := range r.Assignments {
			want[a.Principal.ID+a.Set+a.Account]++
		}
		for _, line := range r.Lines(byUnit) {
			for _, place := range line.Places {
				accounts, except := []string{place.ID}, slices.Sorted(slices.Values(place.Except))
				if exceptions += len(except); byUnit && strings.HasPrefix(place.ID, "u") {
					accounts = r.Organization.Covered(attach.Scope{Units: accounts, ExceptAccounts: except, ExceptUnits: except})
				}
				for _, account := range accounts {
					for _, principal := range line.Principals {
						for _, set := range line.Sets {
							got[principal.ID+set+account]++
						}
					}
				}
			}
		}
		if !maps.Equal(got, want) {
			t.Fatalf("seed %d: the lines stand for\n%v, not\n%v", seed, got, want)
		}
	}
	if exceptions == 0 {
		t.Error("no place had an exception")
	}
}

func TestDecodeRefusesOtherFiles(t *testing.T) {
	for file, want := range map[string]string{
		"": "not a report", "Access\n": "not a report", `{"accounts": []}`: "not a report", `[1]`: "not a report",
		`{"format": 2, "organization": []}`: "newer policylatch", `{"format": 1}`: "could not be read",
	} {
		if _, err := Decode([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", file, err, want)
		}
	}
}
