package offline_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// ours is one of our resources, on one line of Resources.
func ours(id, properties string, attributes ...string) string {
	return fmt.Sprintf("  %s: {Type: Custom::RolePolicyAttachment, Properties: {ServiceToken: !ImportValue policylatch-service-token, %s}, %s}\n",
		id, properties, strings.Join(attributes, ", "))
}

// trial runs a command on a template. Its output must have each of says, and lack each that begins with "!".
// Several files are parted by "---". They are t0, t1 and so on, unless a first line "# NAME" names one.
type trial struct {
	name, template, command string
	exit                    int
	says                    []string
}

func try(t *testing.T, trials []trial) {
	for _, c := range trials {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			directory := t.TempDir()
			for i, template := range strings.Split(c.template, "---\n") {
				name := fmt.Sprint("t", i)
				if rest, named := strings.CutPrefix(template, "# "); named {
					name, template, _ = strings.Cut(rest, "\n")
				}
				write(t, filepath.Join(directory, name), []byte(template))
			}
			r := run(t, directory, c.command)
			r.must(t, c.exit, c.says...)
		})
	}
}

func (r result) must(t *testing.T, exit int, says ...string) {
	t.Helper()
	ok := r.Exit == exit
	for _, want := range says {
		want, absent := strings.CutPrefix(want, "!")
		ok = ok && strings.Contains(r.Stdout+r.Stderr, want) != absent
	}
	if !ok {
		t.Errorf("want exit %d and %q, got exit %d:\n%s%s", exit, says, r.Exit, r.Stdout, r.Stderr)
	}
}

const (
	resources = "Resources:\n"
	strict    = "check --strict t0"
	audit     = "RoleName: a, PolicyArn: SecurityAudit"
)

func TestSAM(t *testing.T) {
	const sam = "Transform: AWS::Serverless-2016-10-31\nGlobals: {Function: {VpcConfig: {SubnetIds: [a]}, Tags: {a: b}}}\n" + resources
	function := func(properties string) string {
		return sam + "  Fn: {Type: AWS::Serverless::Function, Properties: {" + properties + "}}\n"
	}
	const only = "RoleName: !Ref FnRole, PolicyArn: SecurityAudit, Exclusive: true"
	fight := function("Policies: [SecretsManagerReadWrite, {S3ReadPolicy: {BucketName: b}}], Events: {E: {Type: SQS}}") + ours("A", only)
	try(t, []trial{
		{"a fight", fight, strict, 1, []string{"4 warnings", "detaches AWSLambdaBasicExecutionRole", "detaches SecretsManagerReadWrite", "VPCAccess", "SQSQueue"}},
		{"its detaches", fight, "simulate t0", 0, []string{"- detach AWSLambdaBasicExecutionRole", "- detach SecretsManagerReadWrite"}},
		{"excepted", function("") + ours("A", only+", Except: AWSLambda*"), strict, 0, nil},
		{"a role of its own", function("Role: arn") + ours("A", only), strict, 1, []string{`no resource or parameter "FnRole"`}},
		{"a state machine", sam + "  Fn: {Type: AWS::Serverless::StateMachine, Properties: {Policies: ReadOnlyAccess}}\n" + ours("A", only),
			strict, 1, []string{"1 warning", "detaches ReadOnlyAccess"}},
		{"generated names", function("") + ours("A", audit, "DependsOn: FnAliaslive") + "Outputs: {O: {Value: !Sub '${ServerlessRestApi} ${Fn.Version}'}}", strict, 0, nil},
	})
}

func TestMisspeltReferencesUnderATransform(t *testing.T) {
	body := "\n" + resources + ours("A", "RoleName: !Ref Rolle, PolicyArn: SecurityAudit")
	try(t, []trial{
		{"SAM", "Transform: AWS::Serverless-2016-10-31" + body, strict, 1, []string{`"Rolle"`}},
		{"language extensions", "Transform: [AWS::LanguageExtensions]" + body, strict, 1, []string{`"Rolle"`}},
		{"a macro", "Transform: [AWS::LanguageExtensions, Mine]" + body, strict, 0, nil},
		{"an include", "Transform: {Name: AWS::Include}" + body, strict, 0, nil},
	})
}

func TestLoops(t *testing.T) {
	loop := func(list, body string) string {
		return "Transform: AWS::LanguageExtensions\nParameters: {L: {Type: CommaDelimitedList, Default: ''}}\n" +
			resources + "  Fn::ForEach::Each:\n  - R\n  - " + list + "\n  -\n  " + body
	}
	each := ours("A&{R}", "RoleName: !Ref R, PolicyArn: SecurityAudit")
	bomb := "{}"
	for i := range 12 {
		bomb = fmt.Sprintf("{'Fn::ForEach::L%d': [V%d, [a, b, c, d, e, f, g, h], %s]}", i, i, bomb)
	}
	try(t, []trial{
		{"checked", loop("[a]", ours("A${R}", audit+", Exclusiv: true")), strict, 1, []string{"t0:8: error: Aa: Exclusiv"}},
		{"simulated", loop("!Ref L", each), "simulate t0 -p L=a-1,b --expect role/a-1=SecurityAudit --expect role/b=SecurityAudit", 0, []string{"Aa1"}},
		{"nested", loop("[a]", "  Fn::ForEach::In: [P, [Billing, SecurityAudit], {"+ours("'A${R}${P}'", "RoleName: !Sub 'x-${R}', PolicyArn: !Ref P")+"     }]"),
			"simulate t0 --expect role/x-a=Billing,SecurityAudit", 0, nil},
		{"not known", loop("!Ref L", each), strict, 1, []string{"0 errors", "with -p"}},
		{"without end", "Transform: AWS::LanguageExtensions\nResources: " + bomb, strict, 1, []string{"expands to too much"}},
	})
}

func TestConditionsAndDefaults(t *testing.T) {
	const head = `Parameters:
  Env: {Type: String, Default: dev, AllowedValues: [dev, prod]}
  Extra: {Type: String, Default: "<none>"}
  Blank: {Type: String, Default: ""}
  Bad: {Type: String, Default: "arn:aws:iam::aws:polcy/X"}
Mappings: {M: {dev: {Lax: "yes"}, prod: {Lax: "no"}}}
Conditions:
  Prod: !Equals [!Ref Env, prod]
  Dev: !Equals [dev, !Ref Env]
  Lax: !Equals [!FindInMap [M, !Ref Env, Lax], "yes"]
  HasExtra: !Not [!Equals [!Sub "${Extra}", "<none>"]]
  Gov: !Equals [!Ref "AWS::Partition", aws-us-gov]
Resources:
`
	role := func(condition string) string {
		return head + "  Role: {Type: AWS::IAM::Role, Properties: {RoleName: a, ManagedPolicyArns: [!If [" + condition +
			", 'arn:aws:iam::aws:policy/ReadOnlyAccess', !Ref 'AWS::NoValue']]}}\n"
	}
	only, fight := ours("A", audit+", Exclusive: true", "Condition: Prod", "DependsOn: Role"), []string{"detaches ReadOnlyAccess"}
	bad := head + ours("A", "RoleName: a, PolicyArns: [!If [Prod, !If [Gov, 'arn:bad', Billing], Billing]]")
	try(t, []trial{
		{"a fight under two conditions", role("HasExtra") + only, strict, 1, fight},
		{"a fight in a branch", role("Prod") + ours("A", audit+", Exclusive: !If [Prod, true, false]"), strict, 1, fight},
		{"a fight ruled out", role("Prod") + only, strict + " -p Env=dev", 0, nil},
		{"conditions that exclude each other", role("Dev") + only, strict, 0, nil},
		{"or do through a mapping", role("Lax") + only, strict, 0, nil},
		{"a bad branch", bad, strict, 1, []string{"t0:14: error", "arn:bad", "1 error"}},
		{"a bad branch ruled out", bad, strict + " -p Env=dev", 0, nil},
		{"a bad default", head + ours("A", "RoleName: a, PolicyArn: !Ref Bad", "Condition: Prod"), strict, 1, []string{"polcy", "default"}},
		{"valid", head + ours("A", "RoleName: !Ref Blank, PolicyArn: !Ref Extra", "Condition: HasExtra") +
			ours("B", "RoleName: b, PolicyArn: !If [Prod, Billing, !If [Dev, Billing, 'arn:never']]") +
			ours("C", "RoleName: c, PolicyArn: !If [Prod, Billing, !Ref 'AWS::NoValue'], PolicyArns: !If [HasExtra, [!Ref Extra], []]") +
			ours("D", audit+", Exclusive: !If [Prod, true, false], Except: !If [Prod, [x], !Ref 'AWS::NoValue']"), strict, 0, nil},
	})
}

func TestStandIns(t *testing.T) {
	stored := "Parameters:\n  R: {Type: 'AWS::SSM::Parameter::Value<String>', Default: /app/role, AllowedValues: [/app/role]}\n" +
		"Mappings: {M: {prod: {P: Billing}}}\n" + resources
	const host = "!Select [2, !Split [/, !GetAtt Url.FunctionUrl]]"
	const url = resources + "  Url: {Type: AWS::Lambda::Url}\n"
	try(t, []trial{
		{"what is not simulated", url + ours("A", "PolicyArn: Billing, RoleName: "+host), "simulate t0", 0, []string{"note: RoleName of A"}},
		{"a real value still fails", resources + "  R: {Type: AWS::IAM::Role}\n" + ours("A", "PolicyArn: Billing, RoleName: !Select [2, !Split [/, !GetAtt R.Arn]]"),
			"simulate t0", 1, []string{"Fn::Select takes"}},
		{"an imported ARN", resources + ours("A", "PolicyArn: Billing, RoleName: !Select [1, !Split [/, !Select [5, !Split [':', !ImportValue 'app:Role']]]]"),
			"simulate t0 --expect role/app-Role=Billing", 0, []string{":role/app-Role"}},
		{"a stored parameter", stored + ours("A", "RoleName: !Ref R, PolicyArn: Billing"), "simulate t0 --expect role/app-role=Billing", 0, []string{"-p R=VALUE"}},
		{"one that is given", stored + ours("A", "RoleName: !Ref R, PolicyArn: Billing"), "simulate t0 -p R=b --expect role/b=Billing", 0, []string{"!-p R="}},
		{"one that is a key", stored + ours("A", "RoleName: a, PolicyArn: !FindInMap [M, !Ref R, P]"), "simulate t0", 0, []string{"-p R=VALUE"}},
		{"dynamic references", resources + ours("A", "RoleName: 'x-{{resolve:ssm:/r}}', MaxRemovals: '{{resolve:ssm:/n}}', Exclusive: true, "+
			"PolicyArns: ['{{resolve:ssm:/p}}', 'arn:aws:iam::{{resolve:ssm:/account}}:policy/q']"), "simulate t0 --expect role/x-r=p,q", 0, []string{"only AWS knows"}},
		{"a name respelt as its ARN", resources + ours("A", "RoleName: a, PolicyArn: SecretsManagerReadWrite") + "---\n" +
			resources + ours("A", "RoleName: a, PolicyArn: !Sub 'arn:${AWS::Partition}:iam::aws:policy/SecretsManagerReadWrite'"), "simulate t0 t1", 0, []string{"!detach"}},
		{"missing parameters", "Parameters: {P: {Type: String}, Q: {Type: String}, Idle: {Type: String}}\n" + resources + ours("A", "RoleName: !Ref P, PolicyArn: !Ref Q"),
			"simulate t0", 1, []string{"-p P=VALUE", "-p Q=VALUE", "!Idle"}},
		{"one that only a native resource reads", "Parameters: {P: {Type: String}}\nConditions: {Has: !Not [!Equals [!Ref P, '']]}\n" + resources +
			"  R: {Type: AWS::IAM::Role, Properties: {PermissionsBoundary: !If [Has, !Ref P, !Ref 'AWS::NoValue']}}\n", "simulate t0", 0, []string{"boundary /P", "-p P=VALUE"}},
	})
}

func TestWhoseResourceItIs(t *testing.T) {
	served := func(function string) string {
		return resources + "  A: {Type: Custom::PolicyAttachment, Properties: {ServiceToken: !GetAtt F.Arn, Thing: x}}\n" +
			"  F: {Type: AWS::Lambda::Function, Properties: {" + function + "}}\n"
	}
	slip := strings.Replace(resources+ours("A", audit), "service-token", "servicetoken", 1)
	try(t, []trial{
		{"another provider's", served(""), strict, 0, []string{"note: A:"}},
		{"simulated", served(""), "simulate t0", 0, []string{"of another provider) is passed over"}},
		{"ours by name", served("FunctionName: policylatch"), strict, 1, []string{"Thing is not a property"}},
		{"ours by its table", served("Environment: {Variables: {POLICYLATCH_TABLE: t}}"), strict, 1, []string{"Thing is not a property"}},
		{"a slip in the export", slip, strict, 1, []string{"Did you mean policylatch-service-token?"}},
		{"an export of one's own", strings.Replace(slip, "policylatch-servicetoken", "platform-token", 1), strict, 0, nil},
	})
}

func TestAPropertyBesideProperties(t *testing.T) {
	stray := resources + ours("A", audit, "Exclusive: true", "Metadata: {}")
	says := []string{`"Exclusive" is not a resource attribute`, "!Metadata"}
	try(t, []trial{
		{"checked", stray, strict, 1, says},
		{"simulated", stray, "simulate t0", 1, says},
		{"a macro's", "Transform: Count\n" + resources + ours("A", audit, "Count: 2"), strict, 0, nil},
	})
}

// In real time these waits would take an hour, and the test would be ended long before.
func TestTheFunctionsWaitsTakeNoRealTime(t *testing.T) {
	template := resources
	for i := range 12 {
		template += ours(fmt.Sprint("A", i), fmt.Sprintf("RoleName: r%d, PolicyArn: SecurityAudit, SettleSeconds: 300", i))
	}
	try(t, []trial{{"one after another", template, "simulate --serial t0 --expect role/r11=SecurityAudit", 0, nil}})
}
