package cfntemplate

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

const sampleYAML = `Resources:
  Role:
    Type: AWS::IAM::Role
  Attach:
    Type: Custom::RolePolicyAttachment
    Properties:
      RoleName: !GetAtt Role.Arn
      PolicyArns:
        - é/P
      Exclusive: True
      MaxRemovals: 3
`

const sampleJSON = `{"Resources": {
	"Role": {
		"Type": "AWS::IAM::Role"},
	"Attach": {
		"Type": "Custom::RolePolicyAttachment",
		"Properties": {
			"RoleName": {"Fn::GetAtt": ["Role", "Arn"]},
			"PolicyArns":
				["é\/P"],
			"Exclusive": true,
			"MaxRemovals": 3}}}}
`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestEveryWayOfSavingReadsAlike(t *testing.T) {
	want := map[string]any{"RoleName": Unknown{"${Role.Arn}"}, "PolicyArns": []any{"é/P"}, "Exclusive": "true", "MaxRemovals": "3"}
	for _, source := range []string{sampleYAML, sampleJSON} {
		crlf := strings.ReplaceAll(source, "\n", "\r\n")
		forms := []string{source, crlf, "\uFEFF" + crlf}
		for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
			for _, mark := range []unicode.BOMPolicy{unicode.UseBOM, unicode.IgnoreBOM} {
				forms = append(forms, must(unicode.UTF16(order, mark).NewEncoder().String(crlf)))
			}
		}
		for _, form := range forms {
			template := must(Parse("t", []byte(form)))
			r := template.Resource("Attach")
			if diff := cmp.Diff(want, must((&Evaluator{Template: template}).Properties(r))); diff != "" {
				t.Errorf("%.12q: %s", form, diff)
			}
			if line := r.Properties.Get("PolicyArns").Line; r.Line != 4 || line != 8 {
				t.Errorf("%.12q: lines %d and %d, want 4 and 8", form, r.Line, line)
			}
		}
	}
}

func TestBrokenTemplatesGetOneLine(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := 1; i < 40; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i, i, i-1, i-1)
	}
	const a = "Resources:\n  A:\n    Type: T\n"
	for _, c := range []struct{ source, want string }{
		{strings.Repeat("#", MaxSize+1), "t: the file is over 5 MB"},
		{bomb, "YAML aliases expand to too much"},
		{"a: &a [*a]", "t:1: YAML aliases expand"},
		{"a: 1\nb: *c", "t:2: not valid YAML"},
		{"", "t:1: no Resources"},
		{"---\n", "t:1: no Resources"},
		{"a: 1\nb: \xe9", "t:2: not UTF-8"},
		{"Resources:\n\tA: 1", "t:2: not valid YAML"},
		{"{\n\"Resources\": {},\n}", "t:3: not valid JSON"},
		{a + "---\nb: 1", "t:4: a second YAML document"},
		{"Resources: []", "t:1: Resources must be a map"},
		{a + "  B: {}", `t:4: resource "B" has no Type`},
		{a + "    DependsOn: B", `t:4: "A" depends on "B"`},
		{a + "    Properties: {X: !Ref B}", `t:4: there is no resource or parameter "B"`},
		{a + "    Properties: {X: !Select [1, [a]]}", "t:4: Fn::Select takes"},
		{a + "    Properties: {X: !Subb a}", `t:4: there is no function "Fn::Subb"`},
		{a + "    Condition: C\nConditions: {C: !Not [!Condition C]}", `t:5: condition "C" depends on itself`},
		{a + "    DependsOn: B\n  B: {Type: T, Properties: {X: !Sub '${A.Arn}'}}", "t:2: circular dependency: A -> B -> A"},
	} {
		template, err := Parse("t", []byte(c.source))
		if err == nil {
			_, err = (&Evaluator{Template: template}).Dependencies()
		}
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%.60q: got %v, want %q", c.source, err, c.want)
		}
	}
}

func TestFunctions(t *testing.T) {
	const head = `
Parameters:
  Empty: {Type: CommaDelimitedList, Default: ""}
  Two: {Type: CommaDelimitedList}
  Unset: {Type: String}
Mappings: {M: {aws: {K: v}}}
Conditions:
  IsEmpty: !Equals [!Join ["", !Ref Empty], ""]
  Open: !Equals [!Ref Unset, x]
  Either: !Or [!Condition Open, !Condition IsEmpty]
  Neither: !Not [Condition: Either]
Resources: {R: {Type: T}}
Value: `
	for source, want := range map[string]any{
		`!Ref Empty`:                                  []any{""},
		`!Ref Two`:                                    []any{"a", "b"},
		`!Select [1, !Split [/, x/y]]`:                "y",
		`!Select [0, [a, !Ref Unset]]`:                "a",
		`!FindInMap [M, !Ref "AWS::Partition", K]`:    "v",
		`!ImportValue E`:                              "export E",
		`!Sub ["${R.Arn} ${V} ${!V}", {V: !Ref R}]`:   "R:Arn R: ${V}",
		`!Sub "${AWS::Partition}-${Unset}"`:           Unknown{"aws-${Unset}"},
		`!If [Open, a, b]`:                            Unknown{"${if Open}"},
		`[!If [Neither, a, !Ref "AWS::NoValue"], b]`:  []any{"b"},
		`{A: !If [Either, !Ref "AWS::NoValue", a]}`:   map[string]any{},
		`{<<: {A: merged, B: merged}, B: overridden}`: map[string]any{"A": "merged", "B": "overridden"},
	} {
		e := Evaluator{
			Template: must(Parse("t", []byte(head+source))), Partition: "aws", Parameters: map[string]string{"Two": "a, b"},
			Resource: func(id, attribute string) (any, error) { return id + ":" + attribute, nil },
			Import:   func(name string) (any, error) { return "export " + name, nil },
		}
		got, err := e.Value(e.Template.Root.Get("Value"))
		if err != nil || !cmp.Equal(got, want) {
			t.Errorf("%s = %#v, %v; want %#v", source, got, err, want)
		}
		if err := e.CheckParameters(); err == nil || !strings.Contains(err.Error(), `"Unset" has no default`) {
			t.Errorf("CheckParameters = %v", err)
		}
	}
}
