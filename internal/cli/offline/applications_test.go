package offline_test

import (
	"fmt"
	"strings"
	"testing"
)

func nested(id, properties string, attributes ...string) string {
	return fmt.Sprintf("  %s: {Type: AWS::CloudFormation::Stack, Properties: {%s}, %s}\n", id, properties, strings.Join(attributes, ", "))
}

func boundary(id, properties string, attributes ...string) string {
	return strings.Replace(ours(id, properties, attributes...), "RolePolicy", "PermissionsBoundary", 1)
}

func onSet(id, properties string, attributes ...string) string {
	return strings.Replace(ours(id, properties, attributes...), "Custom::Role", "Custom::PermissionSet", 1)
}

func files(texts ...string) string { return strings.Join(texts, "\n---\n") }

func TestNestedStacks(t *testing.T) {
	const child = "# sub/child\nParameters: {Role: {Type: String}, Extra: {Type: String, Default: ''}}\nConditions: {More: !Not [!Equals [!Ref Extra, '']]}\n"
	attaches := child + resources + ours("A", "RoleName: !Ref Role, PolicyArns: [Billing, !If [More, !Ref Extra, !Ref 'AWS::NoValue']]") +
		"Outputs: {Name: {Value: !GetAtt A.RoleName}}"
	parent := func(parameters string, attributes ...string) string {
		return "Parameters: {P: {Type: String, Default: ''}}\nConditions: {On: !Equals [!Ref P, on]}\n" + resources + "  R: {Type: AWS::IAM::Role}\n" +
			nested("N", "TemplateURL: sub/child, Parameters: {"+parameters+"}", attributes...)
	}
	optional := child + "Resources:\n  Own: {Type: AWS::IAM::Role, Condition: None, Properties: {ManagedPolicyArns: ['arn:aws:iam::aws:policy/SecurityAudit']}}"
	optional = strings.Replace(optional, "Conditions: {", "Conditions: {None: !Equals [!Ref Role, ''], ", 1)
	bounded := func(policy string) string { return resources + boundary("B", "RoleName: a, PolicyArn: "+policy) }
	try(t, []trial{
		{"parameters go in", files(parent("Role: !Ref R, Extra: !Ref P"), attaches), "simulate t0 -p P=SecurityAudit --expect role/R=Billing,SecurityAudit", 0, nil},
		{"outputs come out", files(parent("Role: a")+ours("B", "RoleName: !GetAtt N.Outputs.Name, PolicyArn: SecurityAudit"), attaches),
			"simulate t0 --expect role/a=Billing,SecurityAudit --delete app --expect role/a=", 0, nil},
		{"an output that is not there", files(parent("Role: a")+ours("B", "RoleName: !GetAtt N.Outputs.Nmae, PolicyArn: Billing"), attaches), strict, 1, []string{`no output "Nmae"`}},
		{"a parameter that is not given", files(parent(""), attaches), strict, 1, []string{`no value for the parameter "Role"`}},
		{"a condition", files(parent("Role: a", "Condition: On"), attaches), "diff t0 t0 --old-parameter P=off -p P=on", 2, []string{"role/a\n  + Billing"}},
		{"a role that is given, so the nested stack makes none", files(parent("Role: !Ref R"), optional), "diff /dev/null t0", 0, nil},
		{"a condition that only AWS can decide", files(parent("Role: !GetAtt L.Name")+"  L: {Type: Custom::Lookup}", optional), "diff /dev/null t0", 2, []string{"role/{N.Own} (new) when ${L.Name} is empty"}},
		{"a fault is in its own file", files(parent("Role: 'a b'"), attaches), strict, 1, []string{"sub/child:4: error: N.A: RoleName"}},
		{"two deep, by relative paths", files(resources+nested("N", "TemplateURL: ./sub/child"), "# sub/child\nTransform: AWS::Serverless-2016-10-31\n"+resources+
			"  S: {Type: AWS::Serverless::Application, Properties: {Location: ../t2}}", resources+ours("A", audit)), "diff /dev/null t0", 2, []string{"+ SecurityAudit", "!not analysed"}},
		{"a move into one is no change", files(resources+ours("A", audit), resources+nested("N", "TemplateURL: t0")), "diff t0 t1", 0, nil},
		{"each is a stack of its own to the function", files(resources+nested("M", "TemplateURL: t1")+nested("N", "TemplateURL: t2", "DependsOn: M"), bounded("Billing"), bounded("SecurityAudit")),
			"simulate t0", 1, []string{"N.B", "app-M"}},
		{"one that is far away", resources + nested("N", "TemplateURL: 'https://example.com/t'"), "diff t0 t0", 2, []string{"not analysed: the nested stack N"}},
		{"one that is missing", resources + nested("N", "TemplateURL: absent"), strict, 0, []string{"note: not checked: the nested stack N (there is no file absent)"}},
		{"one that nests itself", resources + nested("N", "TemplateURL: t0"), "simulate t0", 0, []string{"nests its own template"}},
	})
}

// artifact is a stack in a cloud assembly's manifest.
func artifact(id, environment string, dependencies ...string) string {
	return fmt.Sprintf(`%q: {"type": "aws:cloudformation:stack", "environment": "aws://%s", "properties": {"templateFile": "%s.json"}, "dependencies": ["%s"]}`,
		id, environment, id, strings.Join(append(dependencies, id+".assets"), `", "`))
}

func manifest(folder string, artifacts ...string) string {
	return "# " + folder + `/manifest.json` + "\n" + `{"version": "36.0.0", "artifacts": {` + strings.Join(artifacts, ", ") + "}}"
}

const anywhere = "unknown-account/unknown-region"

func TestCloudAssemblies(t *testing.T) {
	role := resources + "  R: {Type: AWS::IAM::Role, Properties: {RoleName: a}}\n"
	exporter := resources + "  R: {Type: AWS::IAM::Role}\nOutputs: {O: {Value: !Ref R, Export: {Name: name}}}"
	importer := resources + ours("A", "RoleName: !ImportValue name, PolicyArn: Billing")
	stage := func(name string) string {
		return fmt.Sprintf(`"assembly-%s": {"type": "cdk:cloud-assembly", "properties": {"directoryName": "assembly-%[1]s", "displayName": %[1]q}}`, name)
	}
	hash := strings.Repeat("ab", 32)
	byURL := resources + nested("N", "TemplateURL: !Join ['', ['https://s3.', !Ref 'AWS::URLSuffix', /bucket/"+hash+".json]]")
	pair := func(folder, first, second string) string {
		return files(manifest(folder, artifact("A", anywhere), artifact("B", anywhere, "A")), "# "+folder+"/A.json\n"+first, "# "+folder+"/B.json\n"+second)
	}
	grants, nothing := resources+ours("A", audit), "{}"
	try(t, []trial{
		{"stacks go in their order", files(manifest("out", artifact("Use", anywhere, "Make"), artifact("Make", anywhere)), "# out/Use.json\n"+importer, "# out/Make.json\n"+exporter),
			"diff /dev/null out", 2, []string{"role/{Make.R} (new)\n  + Billing", "!not analysed"}},
		{"stages are apart", files(manifest("out", stage("Dev"), stage("Prod")), manifest("out/assembly-Dev", artifact("D", anywhere)), "# out/assembly-Dev/D.json\n"+role,
			manifest("out/assembly-Prod", artifact("P", anywhere)), "# out/assembly-Prod/P.json\n"+role+ours("A", audit, "DependsOn: R")), "diff /dev/null out", 2, []string{"role/a (new, stage Prod)", "1 target"}},
		{"accounts are apart", files(manifest("out", artifact("A", "111111111111/us-east-1"), artifact("B", "222222222222/us-east-1")), "# out/A.json\n"+role, "# out/B.json\n"+role),
			"simulate out", 0, []string{"stack A of account 111111111111", "stack B of account 222222222222"}},
		{"regions share IAM and no exports", files(manifest("out", artifact("A", "111111111111/us-east-1"), artifact("B", "111111111111/eu-west-1")), "# out/A.json\n"+exporter,
			"# out/B.json\n"+resources+ours("A", "RoleName: !Ref 'AWS::Region', PolicyArn: Billing")+"Outputs: {O: {Value: x, Export: {Name: name}}}"),
			"simulate out --expect role/eu-west-1=Billing", 0, nil},
		{"a nested stack by its asset's hash", files(pair("out", byURL, nothing), "# out/A.assets.json\n"+`{"files": {"`+hash+`": {"source": {"path": "n.json"}}}}`, "# out/n.json\n"+grants),
			"check out", 0, []string{"1 policylatch resource of 2 templates"}},
		{"or by its metadata", files(pair("out", resources+nested("N", "TemplateURL: 'https://x'", "Metadata: {'aws:asset:path': n.json}"), nothing), "# out/n.json\n"+grants),
			"simulate out --expect role/a=SecurityAudit --delete A --expect role/a=", 0, nil},
		{"a move to an earlier stack", files(pair("old", nothing, grants), pair("new", grants, nothing)), "diff old new", 0, nil},
		{"a move to a later one", files(pair("old", grants, nothing), pair("new", nothing, grants)), "diff old new", 2, []string{"without SecurityAudit for a moment"}},
		{"a stack that is dropped", files(pair("old", nothing, grants), manifest("new", artifact("A", anywhere)), "# new/A.json\n{}"),
			"diff old new", 2, []string{"- SecurityAudit", "cdk deploy does not delete it"}},
		{"old stacks in an order that they do not declare", files(pair("old", grants, role), pair("new", grants, role)), "diff old new", 0, nil},
		{"a template that is missing", manifest("out", artifact("A", anywhere)), "check out", 1, []string{"out/A.json", "cdk synth"}},
		{"another tool's manifest", "# out/manifest.json\n{}", "check out", 1, []string{"not the manifest of a cloud assembly"}},
	})
}

func TestStackSets(t *testing.T) {
	set := func(properties string) string {
		return resources + ours("Here", audit) + "  S: {Type: AWS::CloudFormation::StackSet, Properties: {StackSetName: all, " + properties + "}}"
	}
	body := "Parameters: {P: {Type: String}}\n" + resources + ours("A", "RoleName: a, PolicyArn: !Ref P")
	with := func(policy string) string {
		return set("TemplateURL: t2, Parameters: [{ParameterKey: P, ParameterValue: " + policy + "}]")
	}
	try(t, []trial{
		{"its accounts are others", files(with("SecurityAudit"), with("Billing"), body), "diff t0 t1", 2, []string{"role/a (stack set all)\n  + Billing\n  - SecurityAudit"}},
		{"a body that is built", set(fmt.Sprintf("TemplateBody: !Sub %q", resources+ours("A", "RoleName: b, PolicyArn: 'arn:${AWS::Partition}:iam::aws:policy/SecurityAudit'"))),
			"diff /dev/null t0", 2, []string{"role/b (stack set all)"}},
		{"a body that is not known", set("TemplateBody: !ImportValue body"), "diff t0 t0", 2, []string{"not analysed: the stack set S"}},
		{"other accounts", files(set("TemplateURL: t2"), set("TemplateURL: t2, StackInstancesGroup: [a]"), "Resources: {}"), "diff t0 t1", 2, []string{"StackInstancesGroup of S"}},
	})
}

func TestParameterFiles(t *testing.T) {
	template := "Parameters: {R: {Type: String}, P: {Type: CommaDelimitedList, Default: SecurityAudit}}\n" + resources + ours("A", "RoleName: !Ref R, PolicyArns: !Ref P")
	const use = "simulate t0 -p file://t1 --expect role/a=Billing,ViewOnlyAccess"
	try(t, []trial{
		{"create-stack's", files(template, `[{"ParameterKey": "R", "ParameterValue": "a"}, {"ParameterKey": "P", "ParameterValue": "Billing,ViewOnlyAccess"}]`), use, 0, nil},
		{"deploy's", files(template, "\ufeff"+`["R=a", "P=Billing,ViewOnlyAccess"]`), use, 0, nil},
		{"CodePipeline's", files(template, `{"Parameters": {"R": "a", "P": "Billing,ViewOnlyAccess"}, "Tags": {}}`), use, 0, nil},
		{"the AWS CLI's flag", files(template, "R: a\nOther: b"), "check t0 --parameter-overrides file://t1", 0, []string{`"Other" of t1, so it is ignored`}},
		{"a misspelt key", files(template, `[{"ParameterKey": "R", "Value": "a"}]`), use, 1, []string{"t1:1: this entry is not a parameter"}},
		{"one name twice", files(template, `["R=a", "R=b"]`), use, 1, []string{"R is given twice"}},
		{"a file that changes", files(template, `["R=a"]`, `["R=a", "P=Billing"]`), "diff t0 t0 --old-parameter file://t1 -p file://t2", 2, []string{"+ Billing\n  - SecurityAudit"}},
		{"a previous value", files(template, `["R=a", "P=Billing"]`, `["R=a", {"ParameterKey": "P", "UsePreviousValue": true}]`), "diff t0 t0 --old-parameter file://t1 -p file://t2", 0, nil},
	})
}

func TestTheProvidersLimits(t *testing.T) {
	const limits = "POLICYLATCH_ALLOWED_POLICIES=arn:*:iam::aws:policy/AmazonSQS* POLICYLATCH_ALLOWED_TARGETS=arn:*:iam::111122223333:role/team/* "
	refused := resources + ours("A", "RoleName: a, PolicyArns: [Billing, SecurityAudit]") + ours("B", "RoleName: team/b, PolicyArn: ViewOnlyAccess", "DependsOn: A")
	all := []string{"role/a is not among", "policy/job-function/Billing is not among", "SecurityAudit is not among", "ViewOnlyAccess is not among", "!role/team/b is not"}
	allowed := func(role string) string {
		return resources + ours("A", "PolicyArn: AmazonSQSFullAccess, RoleName: "+role)
	}
	made := func(path string) string {
		return allowed("!Ref R") + "  R: {Type: AWS::IAM::Role, Properties: {Path: " + path + "}}"
	}
	const pathHint = "write it as PATH/NAME"
	const doctor = `{"account": "111122223333", "region": "eu-west-1", "identityCenterRegion": "none",
		"allowLists": {"policies": ["*"], "targets": ["*"], "boundaries": [], "removals": []}}`
	try(t, []trial{
		{"check reports them all", refused, limits + "check t0", 1, all},
		{"and so does simulate", refused, limits + "simulate t0", 1, all},
		{"and diff", refused, limits + "diff /dev/null t0", 1, append(all, "4 errors")},
		{"a claim that they no longer cover", refused, limits + "diff t0 t0", 2, []string{"its next update would fail"}},
		{"check says how to write a path that is not known", allowed("a"), limits + "check t0", 1, []string{pathHint}},
		{"diff says how to write it", allowed("a"), limits + "diff /dev/null t0", 1, []string{pathHint}},
		{"simulate says how to write it", allowed("a"), limits + "simulate t0", 1, []string{pathHint}},
		{"a user's too", strings.NewReplacer("RolePolicy", "UserPolicy", "RoleName", "UserName").Replace(allowed("A")), limits + "simulate t0", 1, []string{pathHint}},
		{"but not a path that is written", allowed("other/a"), limits + "simulate t0", 1, []string{"AllowedTargets", "!" + pathHint}},
		{"nor one that the template gives", made("/"), limits + "simulate t0", 1, []string{"AllowedTargets", "!" + pathHint}},
		{"a written path", allowed("team/a"), limits + "simulate t0", 0, nil},
		{"a role that the template makes", made("/team/"), limits + "diff /dev/null t0", 2, []string{"!among"}},
		{"one under another path", made("/"), limits + "check t0", 1, []string{"AllowedTargets"}},
		{"a name that CloudFormation makes", made("/"), "POLICYLATCH_ALLOWED_TARGETS=arn:*:iam::*:role/shop-* diff /dev/null t0", 2, []string{"!among"}},
		{"of a stack's name that is given", made("/"), "POLICYLATCH_ALLOWED_TARGETS=arn:*:iam::*:role/shop-* diff /dev/null mill=t0", 1, []string{"among"}},
		{"a stand-in is not refused", allowed("!ImportValue r"), limits + "diff /dev/null t0", 2, []string{"!among", "the real value of the export r"}},
		{"doctor's file", files(resources+boundary("B", audit)+onSet("S", "PermissionSetName: s, PolicyArn: Billing"), doctor), "check t0 --provider t1", 1,
			[]string{"AllowedBoundaries", "permission sets are switched off"}},
		{"and its account", files(allowed("a"), doctor), "simulate t0 --provider t1", 0, []string{"111122223333 in eu-west-1"}},
		{"some other file", files(allowed("a"), "{}"), "check t0 --provider t1", 1, []string{"doctor --output json"}},
		{"a bad variable", allowed("a"), "POLICYLATCH_ALLOWED_REMOVALS=Billing check t0", 1, []string{"POLICYLATCH_ALLOWED_REMOVALS"}},
	})
}
