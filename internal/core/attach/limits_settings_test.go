package attach_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/policylatch/policylatch/internal/core/attach"
)

func readLimits(variables map[string]string) (attach.Limits, error) {
	return attach.ReadLimits(attach.Getenv(func(name string) (string, bool) {
		value, set := variables[name]
		return value, set
	}))
}

func TestAnAllowListThatIsSetButEmptyIsRefused(t *testing.T) {
	if limits, err := readLimits(nil); err != nil || !limits.Policies.Unlimited {
		t.Errorf("with nothing set, got %+v, %v", limits, err)
	}
	for _, list := range []string{"POLICIES", "TARGETS", "BOUNDARIES", "REMOVALS"} {
		for _, blank := range []string{"", " ", "\t\n"} {
			name := "POLICYLATCH_ALLOWED_" + list
			if limits, err := readLimits(map[string]string{name: blank}); err == nil || !strings.Contains(err.Error(), name+": it is set but empty") {
				t.Errorf("%s=%q: got %+v, %v", name, blank, limits, err)
			}
		}
	}
}

func TestSkipAccounts(t *testing.T) {
	const name = "POLICYLATCH_SKIP_ACCOUNTS"
	for value, want := range map[string][]string{
		"": nil, "none": nil, "None": nil,
		" 222222222222, 011111111111,,222222222222\n": {"011111111111", "222222222222"},
	} {
		if limits, err := readLimits(map[string]string{name: value}); err != nil || !slices.Equal(limits.SkipAccounts, want) {
			t.Errorf("%q: got %q, %v", value, limits.SkipAccounts, err)
		}
	}
	for _, value := range []string{"*", "11111111111", "1111111111111", "1111-1111-1111", "111111111111 222222222222", "111111111111,sandbox"} {
		if limits, err := readLimits(map[string]string{name: value}); err == nil || !strings.Contains(err.Error(), name) || !strings.Contains(err.Error(), "12 digits") {
			t.Errorf("%q: got %q, %v", value, limits.SkipAccounts, err)
		}
	}
}

func TestOnlyABoundaryIsHeldToAllowedBoundaries(t *testing.T) {
	limits := attach.Limits{Boundaries: attach.AllowList{Unlimited: true}}
	for purpose, want := range map[attach.Purpose]string{attach.Attachments: "AllowedPolicies", attach.Boundary: "AllowedBoundaries"} {
		if list, parameter := limits.Granting(purpose); parameter != want || list.Unlimited != (purpose == attach.Boundary) {
			t.Errorf("%s: got %+v, %s", purpose, list, parameter)
		}
	}
}
