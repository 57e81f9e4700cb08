package attach_test

import (
	"strings"
	"testing"

	"github.com/policylatch/policylatch/internal/core/attach"
)

var patternCases = []struct {
	pattern string
	match   bool
}{
	{string(deploy), true},
	{"*", true},
	{"arn:*:iam::*:policy/team/*", true},
	{"*/DEPLOY", true},
	{"*/dep*oy**", true},
	{"*y", true},
	{"", false},
	{"Deploy", false},
	{"*/Team/*", false},
	{"*/Deplo", false},
	{"*/Deplo?", false},
	{"*/Deploy*x", false},
	{"arn:aws:iam::aws:policy/*", false},
}

func TestPatterns(t *testing.T) {
	for _, c := range patternCases {
		if got := (attach.Patterns{"other", c.pattern}).Match(string(deploy)); got != c.match {
			t.Errorf("%q: got %t", c.pattern, got)
		}
	}
}

func TestAPathCannotPassForAnotherAccount(t *testing.T) {
	patterns := attach.Patterns{"arn:*:iam::*:role/app/*"}
	if !patterns.Match("arn:aws:iam::123456789012:role/app/a:b/Web") || patterns.Match("arn:aws:iam::123456789012:role/x:role/app/Admin") {
		t.Error("a star reached across the fields of an ARN")
	}
}

func TestAnyAccountDoesNotMeanAWS(t *testing.T) {
	list := attach.AllowList{Patterns: attach.Patterns{"arn:aws:iam::*:policy/Admin*"}}
	if !list.Allows(string(attach.Reference("aws", "/", "Admins"))) || list.Allows("arn:aws:iam::aws:policy/AdministratorAccess") {
		t.Error("want the reference allowed, and AWS's policy refused")
	}
}

func TestACommaInANameCannotAllowEverything(t *testing.T) {
	if _, err := attach.ReadLimits(func(string) string { return "arn:aws:iam::aws:policy/a,*" }); err == nil {
		t.Error("the list was accepted")
	}
}

// FuzzPatterns compares Match, within one field, with a matcher that tries every way.
func FuzzPatterns(f *testing.F) {
	for _, c := range patternCases {
		f.Add(c.pattern, string(deploy))
	}
	f.Add("*a*A", "a/A*a")
	f.Fuzz(func(t *testing.T, pattern, arn string) {
		if strings.ContainsFunc(pattern+arn, func(r rune) bool { return r > '~' }) || strings.Count(pattern, ":") >= 5 {
			return
		}
		nameStart := strings.LastIndex(arn, "/") + 1
		reached := make([]bool, len(arn)+1) // whether the pattern so far matches arn[:i]
		reached[0] = true
		for _, r := range pattern {
			next, want := make([]bool, len(reached)), string(r)
			for i := range next {
				if want == "*" {
					next[i] = reached[i] || i > 0 && next[i-1]
				} else if i > 0 && reached[i-1] {
					next[i] = want == arn[i-1:i] || i > nameStart && strings.EqualFold(want, arn[i-1:i])
				}
			}
			reached = next
		}
		if got := (attach.Patterns{pattern}).Match(arn); got != reached[len(arn)] {
			t.Errorf("%q on %q: got %t", pattern, arn, got)
		}
	})
}

func TestEachVariableSetsItsOwnList(t *testing.T) {
	for value, allows := range map[string][2]bool{
		"": {true, true}, "*": {true, true}, "none": {}, "None": {},
		"arn:*:iam::aws:policy/*":                       {false, true},
		" arn:*:policy/team/* ,, arn:*:policy/Billing,": {true, true},
	} {
		for _, set := range []string{"POLICIES", "TARGETS", "BOUNDARIES", "REMOVALS"} {
			limits, err := attach.ReadLimits(func(name string) string {
				if name == "POLICYLATCH_ALLOWED_"+set {
					return value
				}
				return "none"
			})
			equal(t, nil, err)
			for name, list := range map[string]attach.AllowList{
				"POLICIES": limits.Policies, "TARGETS": limits.Targets, "BOUNDARIES": limits.Boundaries, "REMOVALS": limits.Removals,
			} {
				want := [2]bool{name == set && allows[0], name == set && allows[1]}
				if got := [2]bool{list.Allows(string(deploy)), list.Allows(string(billing))}; got != want {
					t.Errorf("%s=%q: %s allows %v, want %v", set, value, name, got, want)
				}
			}
		}
	}
}

func TestABadListAllowsNothing(t *testing.T) {
	limits, err := attach.ReadLimits(func(name string) string {
		return map[string]string{"POLICYLATCH_ALLOWED_REMOVALS": "arn:*,Billing"}[name]
	})
	if err == nil || !strings.Contains(err.Error(), `POLICYLATCH_ALLOWED_REMOVALS: "Billing"`) || limits.Policies.Allows(string(billing)) {
		t.Errorf("got %+v, %v", limits, err)
	}
}
