package offline_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const (
	compare = "diff t0 t1"
	empty   = "Resources: {}"
)

func TestWhatIsNoChange(t *testing.T) {
	generated := func(role, policy string) string {
		return resources + "  " + role + ": {Type: AWS::IAM::Role, Properties: {AssumeRolePolicyDocument: {a: b}}}\n" +
			"  " + policy + ": {Type: AWS::IAM::ManagedPolicy, Properties: {PolicyDocument: {c: d}}}\n" + ours("A", "RoleName: !Ref "+role+", PolicyArn: !Ref "+policy)
	}
	function := func(code string) string {
		return resources + ours("A", "RoleName: !ImportValue r, PolicyArn: Billing") + "  F: {Type: AWS::Lambda::Function, Properties: {Code: " + code + "}}"
	}
	same := []string{"No change of access (simulated)."}
	try(t, []trial{
		{"a rename", files(resources+ours("A", audit), resources+ours("B", audit)), compare, 0, same},
		{"one that check warns of", files(resources+ours("A", audit+", ServiceTimeout: 9"), resources+ours("B", audit+", ServiceTimeout: 9")), compare, 0, same},
		{"a rename of what CloudFormation names", files(generated("R", "P"), generated("S", "Q")), compare, 0, same},
		{"another spelling", files(resources+ours("A", audit), resources+ours("A", "RoleName: A, PolicyArns: ['arn:aws:iam::aws:policy/SecurityAudit']")), compare, 0, same},
		{"a claim that another resource shares", files(resources+ours("A", audit)+ours("B", audit), resources+ours("A", audit)), compare, 0, same},
		{"or another stack", files(resources+ours("A", audit), empty), compare + " --with t0", 0, same},
		{"a policy that is there already", files(empty, resources+ours("A", audit)), compare + " --attach role/a=SecurityAudit", 0, same},
		{"a function's code", files(function("a"), function("b")), compare, 0, same},
	})
}

func TestWhatChanges(t *testing.T) {
	set := func(accounts ...string) string {
		template := resources + "  S: {Type: AWS::SSO::PermissionSet, Properties: {Name: s, ManagedPolicies: ['arn:aws:iam::aws:policy/SecurityAudit']}}\n"
		for _, account := range accounts {
			template += fmt.Sprintf("  A%s: {Type: AWS::SSO::Assignment, Properties: {PermissionSetArn: !GetAtt S.PermissionSetArn, TargetId: '%[1]s', PrincipalType: GROUP, PrincipalId: %s}}\n", account, groupID)
		}
		return template
	}
	native := func(properties string) string {
		return resources + "  R: {Type: AWS::IAM::Role, Properties: {" + properties + "}}\n"
	}
	const admin = "ManagedPolicyArns: ['arn:aws:iam::aws:policy/AdministratorAccess']"
	try(t, []trial{
		{"a boundary", files(resources+boundary("B", audit), resources+boundary("B", "RoleName: a, PolicyArn: Billing")), compare, 2,
			[]string{"role/a\n  - boundary SecurityAudit\n  + boundary Billing\n", "!warning"}},
		{"a set's accounts", files(set("111111111111"), set("222222222222")), compare, 2,
			[]string{"+ group " + groupID + " in account 222222222222\n  - group " + groupID + " in account 111111111111\n    SecurityAudit"}},
		{"the same in JSON", files(set(), set("222222222222")), compare + " -o json", 2, []string{"\"accountsGained\": [\n        \"222222222222\""}},
		{"a native list", files(native(""), native(admin)), compare, 2, []string{"role/{R}\n  + AdministratorAccess"}},
		{"a role's name", files(native("RoleName: a, "+admin), native("RoleName: b, "+admin)), compare, 2, []string{"role/a (deleted)", "role/b (new)"}},
		{"what decides a value that only AWS knows", files(resources+ours("A", "RoleName: a, PolicyArn: !GetAtt L.Arn")+"  L: {Type: Custom::Lookup, Properties: {Key: a}}",
			resources+ours("A", "RoleName: a, PolicyArn: !GetAtt L.Arn")+"  L: {Type: Custom::Lookup, Properties: {Key: b}}"), compare, 2, []string{"not analysed: what comes of the change to Key of L"}},
	})
}

func TestWhatDeservesAWarning(t *testing.T) {
	const byHand = compare + " --attach role/a=SecurityAudit"
	exclusive := resources + ours("A", "RoleName: a, PolicyArn: Billing, Exclusive: true")
	const grant, bound = "PermissionSetName: s, PolicyArn: AdministratorAccess", "PermissionSetName: s, PolicyArn: PowerUserAccess"
	set := func(list string) string {
		return resources + "  S: {Type: AWS::SSO::PermissionSet, Properties: {Name: s, " + list + "}}\n"
	}
	role := func(properties string) string {
		return resources + "  R: {Type: AWS::IAM::Role, Properties: {RoleName: a, " + properties + "}}\n"
	}
	const listed = "['arn:aws:iam::aws:policy/SecurityAudit']"
	assigned := func(attributes string) string {
		return set("") + onSet("A", grant, "DependsOn: S") + boundary("B", bound, "DependsOn: S") +
			"  T: {Type: AWS::SSO::Assignment, Properties: {PermissionSetArn: !GetAtt S.PermissionSetArn, TargetId: '111111111111'}, " + attributes + "}"
	}
	try(t, []trial{
		{"a move off a permission set's list", files(set("ManagedPolicies: "+listed), set("")+onSet("A", "PermissionSetArn: !GetAtt S.PermissionSetArn, PolicyArn: SecurityAudit")),
			compare, 2, []string{"permission-set/s is without SecurityAudit for a moment", "would leave permission-set/s without SecurityAudit"}},
		{"a move of a boundary", files(role("PermissionsBoundary: 'arn:aws:iam::aws:policy/SecurityAudit'"), role("")+boundary("B", audit, "DependsOn: R")),
			compare, 2, []string{"has no boundary for a moment", "without the boundary SecurityAudit"}},
		{"a claim that a native list overrides", files(role("ManagedPolicyArns: "+listed)+ours("A", audit, "DependsOn: R"), role("")+ours("A", audit, "DependsOn: R")),
			compare, 2, []string{"- SecurityAudit", "though a template still declares it"}},
		{"Keep", files(resources+ours("A", audit), empty), byHand, 2, []string{"role/a keeps SecurityAudit", "Keep", "!  - "}},
		{"Adopt", files(resources+ours("A", audit+", IfAlreadyAttached: Adopt"), empty), byHand, 2, []string{"  - SecurityAudit", "!warning"}},
		{"Retain", files(resources+ours("A", audit, "DeletionPolicy: Retain"), empty), compare, 2, []string{"keeps SecurityAudit", "retained"}},
		{"an exclusive list that may not remove", files(empty, exclusive), "POLICYLATCH_ALLOWED_REMOVALS=none " + byHand, 2, []string{"Exclusive leaves SecurityAudit on role/a", "!  - "}},
		{"one whose limits are not known", files(empty, exclusive), byHand, 2, []string{"  - SecurityAudit", "give --provider", "what else role/a holds"}},
		{"a policy before its boundary", files(empty, resources+onSet("A", grant)+boundary("B", bound)), compare, 2, []string{"AdministratorAccess can reach the accounts of permission-set/s before"}},
		{"one that waits for it", files(empty, resources+onSet("A", grant, "DependsOn: B")+boundary("B", bound)), compare, 2, []string{"!warning"}},
		{"one that its provisioning carries", files(empty, resources+onSet("A", grant+", Provision: false")+boundary("B", bound, "DependsOn: A")), compare, 2, []string{"!can reach"}},
		{"an assignment before the boundary", files(empty, assigned("")), compare, 2, []string{"can reach"}},
		{"one that waits", files(empty, assigned("DependsOn: B")), compare, 2, []string{"!can reach"}},
		{"a role's own list before its boundary", files(empty, role("ManagedPolicyArns: "+listed)+boundary("B", "RoleName: !Ref R, PolicyArn: Billing")),
			compare, 2, []string{"role/a can get SecurityAudit before its boundary Billing"}},
		{"no provisioning", files(empty, resources+onSet("A", grant+", Provision: false")), compare, 2, []string{"is not provisioned"}},
	})
}

// Unchanged claims are left out to save time. Each of these has one that matters, by a way that is easy to miss.
func TestAnUnchangedClaimStillCounts(t *testing.T) {
	held := resources + ours("Stays", audit)
	exporter := resources + "  R: {Type: AWS::IAM::Role}\n" + ours("Stays", "RoleName: !Ref R, PolicyArn: Billing") + "Outputs: {O: {Value: !Ref R, Export: {Name: r}}}"
	onlyOn := strings.Replace(ours("Only", "Roles: [b], PolicyArn: SecurityAudit, Exclusive: true"), "RolePolicy", "Policy", 1)
	own := resources + "  P: {Type: AWS::IAM::ManagedPolicy, Properties: {ManagedPolicyName: own}}\n"
	built := resources + "  R: {Type: AWS::IAM::Role}\n" + ours("Stays", "RoleName: !Sub '${R}-x', PolicyArn: Billing")
	try(t, []trial{
		{"a target by another spelling", files(held+ours("Goes", "RoleName: 'arn:aws:iam::123456789012:role/A', PolicyArn: SecurityAudit"), held), compare, 0, nil},
		{"a target by an import", files(resources+ours("Goes", "RoleName: !ImportValue r, PolicyArn: Billing"), empty, exporter), compare + " --with t2", 0, nil},
		{"and the other way round", files(exporter, strings.Replace(exporter, "  Stays:", "  # Stays:", 1), resources+ours("A", "RoleName: !ImportValue r, PolicyArn: Billing")),
			compare + " --with t2", 0, nil},
		{"a target by an attribute", files(held+ours("Goes", "RoleName: !GetAtt Stays.RoleName, PolicyArn: SecurityAudit"), held), compare, 0, nil},
		{"a target by a name that is built", files(built+ours("Goes", "RoleName: !Sub '${R}-x', PolicyArn: Billing"), built), compare, 0, nil},
		{"an exclusive policy", files(held, held+onlyOn), compare + " --attach role/a=SecurityAudit", 2, []string{"role/b\n  + SecurityAudit", "!role/a"}},
		{"a role that is deleted under it", files(resources+"  R: {Type: AWS::IAM::Role, Properties: {RoleName: a}}", empty, held), compare + " --with t2", 1, []string{"DeleteConflict"}},
		{"a policy that is deleted under it", files(own, empty, resources+ours("Stays", "RoleName: a, PolicyArn: own")), compare + " --with t2", 1, []string{"DeleteConflict"}},
		{"the order that it makes", files(resources+ours("Link", "RoleName: other, PolicyArn: Billing"), resources+boundary("B", "RoleName: a, PolicyArn: Billing")+
			ours("Link", "RoleName: other, PolicyArn: Billing", "DependsOn: B")+ours("A", audit, "DependsOn: Link")), compare, 2, []string{"!warning"}},
		{"the rollback of a new stack", files(resources+"  R: {Type: AWS::IAM::Role, Properties: {RoleName: a}}", resources+
			"  P: {Type: AWS::IAM::ManagedPolicy, DeletionPolicy: Retain, Properties: {Roles: [a]}}"), "diff /dev/null t1 --with t0", 2, []string{"a rollback of this deploy would leave /"}},
	})
}

func TestWhatCannotBeCompared(t *testing.T) {
	broken := resources + ours("A", "RoleName: a")
	try(t, []trial{
		{"one template", empty, "diff t0", 1, []string{"OLD NEW"}},
		{"a broken OLD", files(broken, empty), compare, 1, []string{"OLD does not deploy"}},
		{"a document even then", empty, "diff t0 absent -o markdown", 1, []string{"### policylatch: The change could not be compared", "**Error:** absent"}},
		{"two kinds", files(empty, manifest("out", artifact("A", anywhere)), "# out/A.json\n{}"), "diff t0 out", 1, []string{"two of a kind"}},
		{"two stacks", empty, "diff a=t0 b=t0", 1, []string{"name the stack once"}},
	})
}

// A pipe that nobody writes to keeps a command at work for as long as the test likes.
func TestCtrlCEndsEachCommand(t *testing.T) {
	for _, line := range []string{"check pipe", "simulate pipe", "diff pipe pipe"} {
		directory := t.TempDir()
		execute(t, directory, "mkfifo", "pipe").must(t, 0)
		cmd := exec.Command(binary, strings.Fields(line)...)
		cmd.Dir, cmd.Env = directory, environment
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		pipe, err := os.OpenFile(filepath.Join(directory, "pipe"), os.O_WRONLY, 0) // It returns once the command has opened its end.
		if err != nil {
			t.Fatal(err)
		}
		if err := cmd.Process.Signal(os.Interrupt); err != nil {
			t.Fatal(err)
		}
		if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 1 {
			t.Errorf("%s: %v", line, cmd.ProcessState)
		}
		pipe.Close()
	}
}
