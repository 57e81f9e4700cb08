package attach_test

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/policylatch/policylatch/internal/core/attach"
)

const (
	deploy  attach.Policy = "arn:aws:iam::123456789012:policy/team/Deploy"
	billing attach.Policy = "arn:aws:iam::aws:policy/Billing"
)

func equal(t *testing.T, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestPolicyParts(t *testing.T) {
	reference := attach.Reference("aws-cn", "/a/b/", "P")
	equal(t, attach.Policy("arn:aws-cn:iam::*:policy/a/b/P"), reference)
	for policy, want := range map[attach.Policy][]any{
		deploy:    {"/team/", "Deploy", false},
		billing:   {"/", "Billing", false},
		reference: {"/a/b/", "P", true},
	} {
		equal(t, want, []any{policy.Path(), policy.Name(), policy.IsReference()})
	}
}

func TestOnlyTheCaseOfAPolicysNameIsIgnored(t *testing.T) {
	for other, same := range map[attach.Policy]bool{
		"arn:aws:iam::123456789012:policy/team/DEPLOY":  true,
		"arn:aws:iam::123456789012:policy/Team/Deploy":  false,
		"arn:aws:iam::123456789012:policy/team/Deploy2": false,
		"arn:aws:iam::123456789012:policy/Deploy":       false,
		"arn:aws:iam::999999999999:policy/team/Deploy":  false,
		"arn:aws:iam::*:policy/team/Deploy":             false,
		"":                                              false,
	} {
		got := []bool{deploy.Is(other), other.Is(deploy), deploy.Key() == other.Key(), deploy.In([]attach.Policy{billing, other})}
		if !cmp.Equal([]bool{same, same, same, same}, got) {
			t.Errorf("%q: got %v, want all %t", other, got, same)
		}
	}
}

func TestTargetSpellings(t *testing.T) {
	role := attach.Target{Kind: attach.Role, Name: "App"}
	set := attach.Target{Kind: attach.PermissionSet, Name: "arn:aws:sso:::permissionSet/ssoins-1/ps-2"}
	equal(t, []string{"role/App", "role/app", `Role "App"`}, []string{role.String(), role.Key(), role.Title()})
	equal(t, `Permission set "`+set.Name+`"`, set.Title())
	equal(t, "arn:aws:sso:::instance/ssoins-1", set.InstanceARN())
	for _, text := range []string{"", "App", "bucket/App"} {
		if err := new(attach.Target).UnmarshalText([]byte(text)); err == nil {
			t.Errorf("%q was read as a target", text)
		}
	}
}

func TestOwnerNamesItsStack(t *testing.T) {
	equal(t, "web/Access", attach.Owner{StackID: "arn:aws:cloudformation:us-east-1:123456789012:stack/web/1-2", LogicalID: "Access"}.String())
	equal(t, "odd/Access", attach.Owner{StackID: "odd", LogicalID: "Access"}.String())
}

// Specs outlive the version that stored them, so their form is pinned.
func TestStoredSpec(t *testing.T) {
	const stored = `{"purpose":"attachments","targets":["user/U","permission-set/arn:aws:sso:::permissionSet/i/p"],` +
		`"policies":["arn:aws:iam::aws:policy/Billing"],"ifAlreadyAttached":"Adopt","exclusive":"policies","except":["*/X"],` +
		`"maxRemovals":3,"provision":true,"settleSeconds":5,"attributes":{"UserName":"U"}}`
	spec := attach.Spec{
		Purpose:  attach.Attachments,
		Targets:  []attach.Target{{Kind: attach.User, Name: "U"}, {Kind: attach.PermissionSet, Name: "arn:aws:sso:::permissionSet/i/p"}},
		Policies: []attach.Policy{billing},
		Options: attach.Options{
			IfAlreadyAttached: attach.Adopt, Exclusive: attach.OtherPolicies, Except: attach.Patterns{"*/X"},
			MaxRemovals: 3, Provision: true, SettleSeconds: 5,
		},
		Attributes: map[string]string{"UserName": "U"},
	}
	text, err := json.Marshal(spec)
	equal(t, nil, err)
	equal(t, stored, string(text))
	var read attach.Spec
	equal(t, nil, json.Unmarshal([]byte(stored), &read))
	equal(t, spec, read)
}

func TestSameSet(t *testing.T) {
	spec := func() attach.Spec {
		return attach.Spec{Purpose: attach.Attachments, Targets: []attach.Target{{Kind: attach.Role, Name: "app"}}, Policies: []attach.Policy{deploy, billing}}
	}
	for name, c := range map[string]struct {
		edit func(*attach.Spec)
		same bool
	}{
		"order":       {func(s *attach.Spec) { s.Policies = []attach.Policy{billing, deploy} }, true},
		"letter case": {func(s *attach.Spec) { s.Targets[0].Name, s.Policies[1] = "APP", "arn:aws:iam::aws:policy/billing" }, true},
		"options":     {func(s *attach.Spec) { s.Exclusive = attach.OtherPolicies }, true},
		"purpose":     {func(s *attach.Spec) { s.Purpose = attach.Boundary }, false},
		"kind":        {func(s *attach.Spec) { s.Targets[0].Kind = attach.User }, false},
		"fewer":       {func(s *attach.Spec) { s.Policies = s.Policies[:1] }, false},
	} {
		edited := spec()
		c.edit(&edited)
		if spec().SameSet(edited) != c.same {
			t.Errorf("%s: want %t", name, c.same)
		}
	}
}
