package selftest

import (
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/policylatch/policylatch/internal/cli/installs"
)

// describe is the plan for these lists, with ID for the run's id, or else the error.
func describe(t *testing.T, targets, policies string, options Options) string {
	install := installs.Install{Partition: "aws", Account: "123456789012", Region: "us-east-1", Variables: map[string]string{
		"POLICYLATCH_ALLOWED_TARGETS": targets, "POLICYLATCH_ALLOWED_POLICIES": policies, "POLICYLATCH_IDENTITY_CENTER_REGION": "none",
	}}
	plan, err := NewPlan(t.Context(), aws.Config{}, install, options)
	if err != nil {
		return err.Error()
	}
	return strings.ReplaceAll(strings.Join(plan.Describe(), "\n"), plan.name, "ID")
}

func TestRolesAreNamedToFitTheList(t *testing.T) {
	const role, refusal = "arn:*:iam::*:role/", "AllowedTargets has no pattern that a new role would match"
	for targets, want := range map[string]string{
		"*":                                    "role/policylatch-selftest/ID-01,",
		role + "*":                             "role/policylatch-selftest/ID-01,",
		role + "app/*":                         "role/app/ID-01,",
		role + "app-*":                         "role/app-ID-01,",
		role + "teams/*/*-task":                "role/teams/selftest/ID-01-task,",
		role + "one," + role + "two*":          "role/twoID-01,",
		role + "exact":                         refusal,
		role + "*/deployer":                    refusal,
		role + "policylatch/*":                 refusal,
		role + "aws-reserved/*":                refusal,
		role + strings.Repeat("x", 33) + "*":   refusal,
		"arn:aws:iam::999999999999:role/app/*": refusal,
		"arn:*:iam::*:user/*":                  refusal,
	} {
		if got := describe(t, targets, "*", Options{}); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", targets, got, want)
		}
	}
}

func TestPoliciesAllowNothingUnlessTheUserNamesOthers(t *testing.T) {
	const managed, topics = "arn:*:iam::aws:policy/", "arn:aws:iam::aws:policy/AmazonSNSReadOnlyAccess"
	for _, c := range []struct {
		allowed string
		given   []string
		want    string
	}{
		{"*", nil, "10 of its own that allow nothing, such as policy/policylatch-selftest/ID-00"},
		{managed + "*,arn:*:iam::123456789012:policy/app/*", nil, "such as policy/app/ID-00"},
		{managed + "*", nil, "AWSDenyAll, which allows nothing"},
		{managed + "AmazonSNSReadOnlyAccess", nil, "on targets that nobody can use: --policy " + topics},
		{managed + "AmazonSNS*", nil, "--policy ARN"},
		{managed + "AmazonSNS*", []string{topics, " " + topics}, "Policies: AmazonSNSReadOnlyAccess, from --policy"},
		{managed + "AmazonSQS*", []string{topics}, "is not on AllowedPolicies"},
		{"*", []string{"ReadOnlyAccess"}, "give a managed policy's full ARN"},
		{"nonsense", nil, "the function's settings are not valid"},
	} {
		if got := describe(t, "*", c.allowed, Options{Policies: c.given}); !strings.Contains(got, c.want) {
			t.Errorf("%s with %v: got %q, want %q", c.allowed, c.given, got, c.want)
		}
	}
}

func TestOptionsThatCannotBeMet(t *testing.T) {
	for want, options := range map[string]Options{
		`--story is "twins"; give one of attach, twin,`:    {Stories: []string{"twins"}},
		"--story set-update needs --permission-set":        {Stories: []string{"set-update"}},
		"permission sets are switched off in this install": {PermissionSets: true},
		"--settle is 2m0s; give a time from 0s to 60s":     {Settle: 2 * time.Minute},
		`--role-arn is "deployer"; give a role's full ARN`: {RoleARN: "deployer"},
		`--role-boundary is "Limits"; give a managed`:      {RoleBoundary: "Limits"},
	} {
		if got := describe(t, "*", "*", options); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
