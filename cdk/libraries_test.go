package cdk_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/props"
)

const (
	libraryDir = "../packages/cdk-policylatch"
	casesFile  = "testdata/cases.json"
)

func needPackages(t *testing.T) {
	t.Helper()
	if !withTools {
		t.Skip("needs the built packages; run make e2e-cdk")
	}
}

func readJSON(t *testing.T, path string, into any) {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	must(t, json.Unmarshal(text, into))
}

// stdout runs the command, which must succeed.
func stdout(t *testing.T, command *exec.Cmd) []byte {
	t.Helper()
	var stderr bytes.Buffer
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", command, err, out, &stderr)
	}
	return out
}

// outcome is what a library made of a case: an error, or the rest.
type outcome struct {
	Error     string
	Template  string
	Messages  []string
	DependsOn []string
}

var propOrQuotation = regexp.MustCompile("`\\w+`" + `|"[^"]*"`)

// speltAsInTypeScript begins each prop's name in the messages with a small letter.
func (o outcome) speltAsInTypeScript() outcome {
	respell := func(message string) string {
		return propOrQuotation.ReplaceAllStringFunc(message, func(match string) string {
			if match[0] == '"' {
				return match
			}
			return strings.ToLower(match[:2]) + match[2:]
		})
	}
	o.Error, o.Messages = respell(o.Error), slices.Clone(o.Messages)
	for i, message := range o.Messages {
		o.Messages[i] = respell(message)
	}
	return o
}

func TestBothLibrariesAgreeOnTheSharedCases(t *testing.T) {
	needNode(t)
	var cases map[string]sharedCase
	readJSON(t, casesFile, &cases)
	var inTypeScript map[string]outcome
	if withTools {
		must(t, json.Unmarshal(stdout(t, exec.Command("node", libraryDir+"/test/cases.mts", casesFile)), &inTypeScript))
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			inGo := c.run(t)
			c.check(t, inGo)
			needPackages(t)
			if diff := cmp.Diff(c.essence(t, inGo.speltAsInTypeScript()), c.essence(t, inTypeScript[name]), cmpopts.EquateEmpty(),
				cmpopts.SortSlices(func(a, b any) bool { return text(a) < text(b) })); diff != "" {
				t.Errorf("(-Go +TypeScript):\n%s", diff)
			}
		})
	}
}

func (c sharedCase) run(t *testing.T) (o outcome) {
	app := awscdk.NewApp(&awscdk.AppProps{Outdir: new(t.TempDir()), Context: &map[string]any{"aws:cdk:bundling-stacks": []string{}}})
	settings := &awscdk.StackProps{
		Synthesizer: awscdk.NewDefaultStackSynthesizer(&awscdk.DefaultStackSynthesizerProps{GenerateBootstrapVersionRule: new(false)}),
	}
	if !c.AnyEnvironment {
		settings.Env = &awscdk.Environment{Account: new(account), Region: new("us-east-1")}
	}
	stack := awscdk.NewStack(app, new("app"), settings)
	if o.Error = refusal(stack, c.add); o.Error != "" {
		return o
	}
	s := synth(t, stack)
	return outcome{Template: s.text, Messages: slices.Collect(strings.Lines(s.warnings)), DependsOn: s.dependsOn}
}

// check keeps the libraries from agreeing on the wrong thing.
func (c sharedCase) check(t *testing.T, o outcome) {
	if c.Holds+c.Warning+c.Error == "" {
		t.Fatal("the case expects nothing")
	}
	warnings := strings.Join(o.Messages, "")
	if !strings.Contains(o.Error, c.Error) || (o.Error == "") != (c.Error == "") {
		t.Fatalf("got the error %q, want %q", o.Error, c.Error)
	}
	if !strings.Contains(warnings, c.Warning) || (warnings == "") != (c.Warning == "") {
		t.Errorf("got the warnings %q, want %q", warnings, c.Warning)
	}
	// A flag that a construct took and did not pass on would look just like its default.
	for prop, value := range c.Props {
		if flag, isFlag := value.(bool); isFlag && c.Error == "" && c.Construct != "Provider" && !strings.Contains(o.Template, fmt.Sprintf("%q:%v", prop, flag)) {
			t.Errorf("%s is not in %s", prop, o.Template)
		}
	}
	if !strings.Contains(o.Template, c.Holds) {
		t.Errorf("%s is not in %s", c.Holds, o.Template)
	}
}

var faultLine = regexp.MustCompile(`\[app/Case\] .*`)

// essence is what must be the same in both libraries. For an attachment that is the whole
// template. For a provider it is what the template would deploy, and the logical ids.
func (c sharedCase) essence(t *testing.T, o outcome) map[string]any {
	if o.Error != "" {
		if faults := faultLine.FindAllString(o.Error, -1); faults != nil {
			return map[string]any{"faults": faults}
		}
		t.Fatalf("the error does not name the construct: %s", o.Error)
	}
	var warnings []string
	for _, message := range o.Messages {
		if strings.Contains(message, "policylatch:") {
			warnings = append(warnings, strings.TrimSpace(message))
		}
	}
	var template any
	must(t, json.Unmarshal([]byte(o.Template), &template))
	if c.Construct == "Provider" {
		parsed, err := cfntemplate.Parse("synthesised", []byte(o.Template))
		must(t, err)
		template = map[string]any{"deployed": deployed(t, parsed, nil), "logical ids": logicalIDs(parsed)}
	}
	return map[string]any{"template": template, "warnings": warnings, "depends on": o.DependsOn}
}

// logicalIDs are those of the resources and the exported outputs.
func logicalIDs(template *cfntemplate.Template) map[string]string {
	ids := map[string]string{}
	for _, r := range template.Resources {
		ids[r.LogicalID] = r.Type
	}
	for id, output := range template.Root.Get("Outputs").Fields {
		if name := output.Get("Export").Get("Name"); name != nil {
			ids[id] = name.String()
		}
	}
	return ids
}

// assembly is the part of the jsii library's description of itself that names its API.
type assembly struct {
	Types map[string]struct {
		Kind       string
		Interfaces []string
		Properties []struct{ Name string }
	}
}

// members are a type's own and inherited properties, spelt as in Go.
func (a assembly) members(fullName string) (names []string) {
	for _, property := range a.Types[fullName].Properties {
		names = append(names, strings.ToUpper(property.Name[:1])+property.Name[1:])
	}
	for _, parent := range a.Types[fullName].Interfaces {
		names = append(names, a.members(parent)...)
	}
	return names
}

func TestBothLibrariesHaveTheSameConstructsPropsAndAttributes(t *testing.T) {
	needPackages(t)
	var library assembly
	readJSON(t, libraryDir+"/.jsii", &library)
	const prefix = "cdk-policylatch."
	inTypeScript := map[string][]string{}
	for fullName, kind := range library.Types {
		if name := strings.TrimPrefix(fullName, prefix); kind.Kind == "class" {
			inTypeScript[name], inTypeScript[name+"Props"] = library.members(fullName), library.members(fullName+"Props")
		}
	}

	inGo := map[string][]string{}
	for name, constructor := range constructors {
		signature := reflect.TypeOf(constructor)
		for field := range signature.In(2).Elem().Fields() {
			inGo[name+"Props"] = append(inGo[name+"Props"], field.Name)
		}
		embedded, _ := signature.Out(0).Elem().FieldByName("Construct")
		for method := range signature.Out(0).Methods() {
			if _, inherited := embedded.Type.MethodByName(method.Name); !inherited {
				inGo[name] = append(inGo[name], method.Name)
			}
		}
	}
	if diff := cmp.Diff(inGo, inTypeScript, inAnyOrder...); diff != "" {
		t.Errorf("(-Go +TypeScript):\n%s", diff)
	}
}

func TestTheSharedCasesUseEveryConstructAndProp(t *testing.T) {
	var cases map[string]sharedCase
	readJSON(t, casesFile, &cases)
	used := map[string]bool{}
	for _, c := range cases {
		for prop := range c.Props {
			used[prop] = used[prop] || c.Error == ""
		}
	}
	for name, constructor := range constructors {
		for field := range reflect.TypeOf(constructor).In(2).Elem().Fields() {
			if !used[field.Name] {
				t.Errorf("no case that synthesises sets %s of %s", field.Name, name)
			}
		}
	}
	for _, resourceType := range props.Types() {
		constructor := constructors[strings.TrimPrefix(resourceType.Name, "Custom::")]
		if constructor == nil {
			t.Fatalf("%s has no construct", resourceType.Name)
		}
		for _, option := range resourceType.Options {
			if _, found := reflect.TypeOf(constructor).In(2).Elem().FieldByName(strings.Replace(option, props.SettleSeconds, "SettleTime", 1)); !found {
				t.Errorf("the construct of %s has no prop for %s", resourceType.Name, option)
			}
		}
	}
}
