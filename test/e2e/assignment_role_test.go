//go:build e2e

package e2e

import (
	"encoding/json"
	"regexp"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var (
	noAssignments = map[string]string{"AllowedAssignments": "none"}

	// assignmentCalls are all that AllowedAssignments adds to the role, in the management account.
	assignmentCalls = []request{
		allow("sso:CreateAccountAssignment", ""), allow("sso:DeleteAccountAssignment", ""), allow("sso:ListAccountAssignments", ""),
		allow("sso:DescribeAccountAssignmentCreationStatus", ""), allow("sso:DescribeAccountAssignmentDeletionStatus", ""),
		allow("identitystore:GetGroupId", ""), allow("identitystore:GetUserId", ""),
		allow("identitystore:DescribeGroup", ""), allow("identitystore:DescribeUser", ""),
		allow("organizations:DescribeOrganization", ""), allow("organizations:DescribeAccount", ""), allow("organizations:ListRoots", ""),
		allow("organizations:ListAccounts", ""), allow("organizations:ListAccountsForParent", ""),
		allow("organizations:ListOrganizationalUnitsForParent", ""), allow("organizations:ListParents", ""),
		allow("dynamodb:Query", "", partitionKey, "assignments#1"),
		allow("kms:Decrypt", key, "kms:ViaService", "identitystore.us-east-1.amazonaws.com", storeKey, store),
		allow("iam:DeleteRole", ssoRole),
	}
)

// actionsIn are the actions that a policy names, without those that have a wildcard.
func actionsIn(policy json.RawMessage) (actions []string) {
	for _, match := range regexp.MustCompile(`"([a-z]+:[A-Z][A-Za-z]+)"[^:]`).FindAllSubmatch(policy, -1) {
		actions = append(actions, string(match[1]))
	}
	slices.Sort(actions)
	return slices.Compact(actions)
}

func TestAllowedAssignmentsAddsItsCallsAndNoOthers(t *testing.T) {
	with, without := providerRole(t, bareStars, management), providerRole(t, bareStars, management, noAssignments)
	byDefault := roleOf(t, map[string]string{"AllowedPolicies": "*", "IdentityCenterRegion": "us-east-1"})
	wantDecisions(t, slices.Concat(
		providerRole(t, management).ask(assignmentCalls...), with.ask(assignmentCalls...), byDefault.ask(denied(assignmentCalls)...),
		providerRole(t, bareStars).ask(deny("iam:DeleteRole", ssoRole)),
	))

	linked := linkedCalls(t)
	for _, call := range assignmentCalls {
		madeByAWS := call.Action == "kms:Decrypt" || call.Action == "iam:DeleteRole"
		if !madeByAWS && !slices.ContainsFunc(linked, func(r request) bool { return r.Action == call.Action }) {
			t.Errorf("the role may call %s, which the function never does", call.Action)
		}
	}

	before := actionsIn(without.Identity)
	want := slices.Clone(before)
	for _, call := range assignmentCalls {
		want = append(want, call.Action)
	}
	slices.Sort(want)
	if diff := cmp.Diff(slices.Compact(want), actionsIn(with.Identity)); diff != "" {
		t.Errorf("the role's actions (-want +got):\n%s", diff)
	}
}

func TestTheRunbooksDenialStopsEveryChange(t *testing.T) {
	commands := codeBlocks(t, "operations.md", "Stopping all changes in an incident", "sh")
	var stop, own struct {
		Version   string
		Statement []json.RawMessage
	}
	for _, command := range commands {
		if document := regexp.MustCompile(`(?s)--policy-name stop --policy-document '(.*?)'`).FindStringSubmatch(command); document != nil {
			must(t, json.Unmarshal([]byte(document[1]), &stop))
		}
	}
	// internal/spec/install keeps this much of the role's inline policies free.
	if text, err := json.Marshal(stop); err != nil || len(text) > 250 {
		t.Errorf("the denial has %d characters, and the role has room for 250: %v", len(text), err)
	}

	role := providerRole(t, bareStars)
	changes := slices.DeleteFunc(slices.Concat(linkedCalls(t), assignmentCalls), func(r request) bool {
		return !regexp.MustCompile(`^(iam|sso):`).MatchString(r.Action) || regexp.MustCompile(`:(Get|List|Describe)`).MatchString(r.Action)
	})
	must(t, json.Unmarshal(role.Identity, &own))
	own.Statement = append(own.Statement, stop.Statement...)
	var err error
	role.Identity, err = json.Marshal(own)
	must(t, err)
	wantDecisions(t, role.ask(denied(changes)...))
}
