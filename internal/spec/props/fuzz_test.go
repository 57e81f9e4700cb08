package props_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/policylatch/policylatch/internal/spec/props"
)

func FuzzParse(f *testing.F) {
	for _, c := range spellings {
		for _, body := range c.bodies {
			f.Add(c.resourceType, "{"+shorthand.Replace(body)+"}")
		}
	}
	for _, c := range refusals {
		f.Add(c.resourceType, "{"+shorthand.Replace(c.body)+"}")
	}
	f.Add(props.RoleType, `{"a\nb\u001b":1,"RoleName":"`+strings.Repeat("\u202e", 500)+`"}`)
	f.Fuzz(func(t *testing.T, resourceType, body string) {
		var read map[string]any
		if json.Unmarshal([]byte(body), &read) != nil {
			return
		}
		decl, err := props.Parse(resourceType, read, account)
		if err == nil {
			checkCanonical(t, decl)
			return
		}
		faults := props.Errors(err)
		if len(faults) == 0 || len(err.Error()) > 2500 {
			t.Fatalf("%d faults in %d bytes: %v", len(faults), len(err.Error()), err)
		}
		for _, fault := range faults {
			if fault.Fix == "" || strings.ContainsFunc(fault.Error(), func(r rune) bool { return r < ' ' || r > '~' }) {
				t.Fatalf("not one printable line with a fix: %q", fault.Error())
			}
		}
	})
}

// checkCanonical parses each policy's own spelling, which must change nothing.
func checkCanonical(t *testing.T, decl props.Declaration) {
	if decl.Incomplete || decl.Type != props.PolicyType && (len(decl.Targets) == 1) == (decl.PermissionSetName != "") {
		t.Fatalf("no single target in %+v", decl)
	}
	resourceType, target := props.RoleType, props.RoleName
	if decl.OnPermissionSet() {
		resourceType, target = props.PermissionSetType, props.PermissionSetName
	}
	for _, policy := range decl.Policies {
		again, err := props.Parse(resourceType, map[string]any{target: "x", props.PolicyArn: string(policy)}, account)
		if err != nil || len(again.Policies) != 1 || again.Policies[0] != policy {
			t.Fatalf("%s is read again as %v, %v", policy, again.Policies, err)
		}
	}
}
