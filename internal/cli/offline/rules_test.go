package offline_test

import (
	"strings"
	"testing"
)

func rule(id, properties string, attributes ...string) string {
	return strings.Replace(ours(id, properties, attributes...), "RolePolicyAttachment", "PermissionSetAssignment", 1)
}

const (
	sre    = "PermissionSets: [OnCall], Groups: [okta-sre], "
	inProd = "OrganizationalUnits: [Root/Prod]"
	onCall = "arn:aws:sso:::permissionSet/ssoins-1111222233334444/ps-aaaabbbbccccdddd"
)

// tryWithOrg gives each trial the file org, and --org.
func tryWithOrg(t *testing.T, trials []trial) {
	for i, c := range trials {
		trials[i].template, trials[i].command = files(c.template, "# org\n"+string(read(t, "testdata/org.json"))), c.command+" --org org"
	}
	try(t, trials)
}

func nativeInShop(attributes ...string) string {
	return resource("N", "SSO::Assignment", "PermissionSetArn: '"+onCall+"', PrincipalType: GROUP, TargetId: '111111111111', PrincipalId: "+groupID, attributes...)
}

func TestRulesWithoutTheOrganisation(t *testing.T) {
	prod := resources + rule("A", sre+inProd)
	merged := resources + rule("A", "PermissionSets: [OnCall, ReadOnly], Groups: [okta-sre], Accounts: [shop, sandbox], "+inProd)
	split := resources + rule("B", sre+"Accounts: [shop, sandbox, x], ExceptAccounts: [x]") + rule("C", sre+"OrganizationalUnits: [Root/Prod, Root/Prod/Eu]") +
		rule("D", "PermissionSets: [ReadOnly], Groups: [okta-sre], Accounts: [sandbox, shop], "+inProd)
	try(t, []trial{
		{"a new rule", files(empty, prod+onSet("P", "PermissionSetName: OnCall, PolicyArn: Billing")), compare, 2,
			[]string{"+ okta-sre → OnCall in Root/Prod\n", "not analysed: which accounts are in Root/Prod (give --org)"}},
		{"one more user, in an account", edited(resources+rule("A", sre+"Accounts: [shop], Users: []"), "[]", "['ann, jr']"), compare, 2,
			[]string{"+ user ann, jr → OnCall in shop\n", "!okta-sre", "!not analysed"}},
		{"an exception that goes", edited(resources+rule("A", sre+inProd+", ExceptAccounts: [pci-vault]"), "pci-vault", ""), compare, 2, []string{"+ okta-sre → OnCall in Root/Prod\n", "!  - "}},
		{"in one stage", files(staged+"  Q: {Type: AWS::SQS::Queue}", staged+rule("A", sre+"Accounts: [shop]", "Condition: Prod")), compare, 2, []string{"when Stage is prod\n  + okta-sre"}},
		{"split", files(merged, split), compare, 0, nil},
		{"merged", files(split, merged), compare, 0, nil},
		{"moved", files(prod, resources+nested("N", "TemplateURL: t0")), compare, 0, nil},
		{"who gains when the set does", files(prod, prod+onSet("P", "PermissionSetName: OnCall, PolicyArn: Billing")), compare, 2, []string{"held by group okta-sre in Root/Prod"}},
		{"retained", files(resources+rule("A", sre+inProd, "DeletionPolicy: Retain"), empty), compare, 2, []string{"keeps the assignment of group/okta-sre", "!  - "}},
		{"exclusive", files(prod, resources+rule("A", sre+inProd+", Exclusive: true")), compare, 2, []string{"who else has permission-set/OnCall in Root/Prod"}},
		{"another provider", edited(prod, "policylatch-service-token", "other"), compare, 2, []string{"not analysed: whether the new ServiceToken of A"}},
		{"a mistake", files(prod, resources+rule("A", sre+"Accounts: [1234]")), compare, 1, []string{"12 digits"}},
		{"checked", prod + resource("S", "SSO::PermissionSet", "Name: Other, ManagedPolicies: []") + rule("B", "PermissionSets: [!Ref S], Users: [a], Accounts: [b]"), strict, 0, nil},
		{"a set that it does not wait for", prod + resource("S", "SSO::PermissionSet", "Name: OnCall"), strict, 1, []string{"DependsOn: S"}},
		{"not allowed", prod, "POLICYLATCH_ALLOWED_ASSIGNMENTS=ReadOnly:group/*:* simulate t0", 1, []string{"covers OnCall for group/okta-sre in Root/Prod"}},
		{"perhaps allowed", prod, "POLICYLATCH_ALLOWED_ASSIGNMENTS=OnCall:group/okta-*:ou-abcd-11111111 " + strict, 0, nil},
		{"switched off", prod, "POLICYLATCH_ALLOWED_ASSIGNMENTS=none diff /dev/null t0", 1, []string{"AllowedAssignments is none"}},
		{"simulated", resources + rule("A", sre+inProd+", Accounts: [shop], AutoRepair: true"), "simulate t0 --delete app", 0,
			[]string{"+ assign permission-set/OnCall to group okta-sre in ", "the account in Root/Prod", "account shop", "- unassign", "(give --org)"}},
	})
}

func TestAUnitWhoseIDSortsBeforeItsParents(t *testing.T) {
	org := "# org\n" + strings.ReplaceAll(string(read(t, "testdata/org.json")), "ou-abcd-11111111", "ou-abcd-99999999")
	try(t, []trial{{"simulated", files(resources+rule("A", sre+"OrganizationalUnits: [Root/Prod/Eu]"), org), "simulate t0 --org org", 0, []string{"+ assign"}}})
}

func TestRulesInAnOrganisation(t *testing.T) {
	prod := resources + rule("A", sre+inProd)
	tryWithOrg(t, []trial{
		{"a new rule", files(empty, prod), compare, 2, []string{
			"+ okta-sre → OnCall in Root/Prod (3 accounts: payments, pci-vault, shop)\n    PowerUserAccess\n    inline: Allow iam:PassRole on *", "!not analysed"}},
		{"an exception that goes", edited(resources+rule("A", sre+inProd+", ExceptAccounts: [pci-vault]"), "pci-vault", ""), compare, 2, []string{"(1 account: pci-vault)", "!  - "}},
		{"ids for names", edited(prod, "OnCall", "'"+onCall+"'", "okta-sre", groupID, "Root/Prod", "ou-abcd-11111111"), compare, 0, nil},
		{"split by the tree", files(prod, resources+rule("B", sre+inProd+", ExceptAccounts: [shop], ExceptOrganizationalUnits: [Root/Prod/Eu]")+
			rule("C", sre+"Accounts: ['111111111111'], OrganizationalUnits: [Root/Prod/Eu]")), compare, 0, nil},
		{"a unit for its accounts", files(resources+rule("A", sre+"Accounts: [sandbox]"), resources+rule("A", sre+"OrganizationalUnits: [Root/Dev]")), compare, 2,
			[]string{"+ okta-sre → OnCall in Root/Dev (only accounts that join it later)", "!  - "}},
		{"what exists already", files(empty, resources+rule("A", "PermissionSets: [OnCall], Users: [vendor], Accounts: [shop], IfAlreadyAttached: Adopt")), compare, 0, nil},
		{"the last assignment", files(prod, empty), compare, 2, []string{"- okta-sre → OnCall in Root/Prod (3 accounts", "last assignment in 2 accounts: payments, pci-vault"}},
		{"a swap keeps the role", edited(prod, "okta-sre", "'Developers, EU'"), compare, 2, []string{"+ Developers, EU → OnCall", "!warning"}},
		{"exclusive", files(prod, resources+rule("A", sre+inProd+", Exclusive: true")), compare, 2, []string{"- user vendor → OnCall in Root/Prod (1 account: shop)", "!not analysed"}},
		{"over MaxRemovals", files(prod, resources+rule("A", sre+inProd+", Exclusive: true, MaxRemovals: 0")), compare, 2, []string{"A would delete 1 assignment, and its MaxRemovals is 0"}},
		{"at MaxRemovals", files(prod, resources+rule("A", sre+inProd+", Exclusive: true, MaxRemovals: 1")), compare, 2, []string{"!MaxRemovals"}},
		{"but for an exception", files(prod, resources+rule("A", sre+inProd+", Exclusive: true, Except: [user/ven*]")), compare, 0, nil},
		{"a native assignment is taken over", files(resources+nativeInShop("DeletionPolicy: Retain"), resources+rule("A", sre+"Accounts: [shop]")), compare, 0, nil},
		{"or deleted under the rule", files(resources+nativeInShop(), resources+rule("A", sre+"Accounts: [shop]")), compare, 2, []string{"- group " + groupID, "!  + "}},
		{"or made a second time", files(prod, prod+nativeInShop()), compare, 2, []string{"cannot be created"}},
		{"names that are wrong", resources + rule("A", "PermissionSets: [OnCal], Groups: [sre], Users: [new], Accounts: [shp], OrganizationalUnits: [Prod]"), strict, 1,
			[]string{"no permission set \"OnCal\"", "no such group", "no such account", "no such unit", "3 errors"}},
		{"outside the allowed unit", resources + rule("A", sre+"OrganizationalUnits: [Root]"), "POLICYLATCH_ALLOWED_ASSIGNMENTS=OnCall:group/*:ou-abcd-11111111 check t0", 1, []string{"in 444444444444"}},
		{"simulated", resources + rule("A", sre+"OrganizationalUnits: [Root], Exclusive: true"), "simulate t0", 0,
			[]string{"assigned to group okta-sre in 4 accounts", "- unassign permission-set/OnCall from user vendor in account shop"}},
	})
	try(t, []trial{{"another file", files(empty, "{}"), "check t0 --org t1", 1, []string{"access --output json"}}})
}
