package offline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// inspection gathers the findings in one template.
type inspection struct {
	template   *cfntemplate.Template
	parameters map[string]string
	// anywhere knows only what holds in every deploy. somewhere also has an account,
	// so that an ARN built with Fn::Sub can be judged.
	anywhere, somewhere *cfntemplate.Evaluator
	// cases are the ways in which the conditions can go.
	cases    []cfntemplate.Case
	findings []finding
}

// inspect returns a template's findings, by line, and how many of its resources are policylatch's.
func inspect(template *cfntemplate.Template, parameters map[string]string) (findings []finding, resources int) {
	in := &inspection{template: template, parameters: parameters, cases: template.Cases(parameters)}
	in.anywhere = &cfntemplate.Evaluator{Template: template, Parameters: parameters, IgnoreDefaults: true, Resource: in.checkAttribute}
	home := guessHome(template, parameters).withDefaults()
	in.somewhere = &cfntemplate.Evaluator{Template: template, Parameters: parameters, IgnoreDefaults: true, Resource: in.checkAttribute,
		AccountID: home.account, Partition: home.partition}

	_, err := in.anywhere.Dependencies()
	in.fault(err)
	_, err = in.anywhere.Outputs()
	in.fault(err)
	for _, r := range template.Resources {
		if leftOut(in.anywhere, r) {
			continue
		}
		_, err := in.anywhere.Value(r.Properties)
		in.fault(err)
		if props.IsOurs(r.Type) || r.IsCustom() && in.callsProvider(r) {
			resources++
			in.checkKeys(r)
			in.checkToken(r)
			in.checkProperties(r)
			in.checkRetention(r)
		} else if resourceType, foreign := strings.CutSuffix(r.Type, foreignSuffix); foreign {
			in.report(severityNote, r, "ServiceToken", "this %s is passed over: its ServiceToken is a function that is not policylatch's.", resourceType)
		} else if near := props.NearestType(r.Type); near != "" && strings.HasPrefix(strings.ToLower(r.Type), "custom") {
			in.report(severityWarning, r, "Type", "%s is not a policylatch resource type, so it is not checked. Did you mean %s?", props.Quote(r.Type), near)
		}
	}
	in.checkLoops()
	for _, c := range in.cases {
		in.checkFights(c)
	}
	slices.SortStableFunc(in.findings, func(a, b finding) int { return cmp.Compare(a.Line, b.Line) })
	return in.findings, resources
}

func leftOut(e *cfntemplate.Evaluator, r *cfntemplate.Resource) bool {
	holds, known, _ := e.Condition(r.Condition) // Dependencies reports the error.
	return known && !holds
}

func (in *inspection) add(f finding) {
	if !slices.Contains(in.findings, f) {
		in.findings = append(in.findings, f)
	}
}

func (in *inspection) fault(err error) {
	if err != nil {
		in.add(findingOf(in.template.File, err))
	}
}

// report places a finding at a property or an attribute of the resource, or else at its first line.
func (in *inspection) report(severity string, r *cfntemplate.Resource, key, format string, args ...any) {
	line := cmp.Or(r.Properties.Get(key), r.Node.Get(key), r.Node).Line
	in.add(finding{File: in.template.File, Line: line, Severity: severity, Resource: r.LogicalID, Message: fmt.Sprintf(format, args...)})
}

// checkAttribute refuses an Fn::GetAtt that one of our resources cannot answer.
func (in *inspection) checkAttribute(id, attribute string) (any, error) {
	r := in.template.Resource(id)
	if r == nil || attribute == "" {
		return nil, nil
	}
	if schema, ours := props.TypeNamed(r.Type); ours && !slices.Contains(schema.Attributes, attribute) {
		return nil, fmt.Errorf("%s has no attribute %s; use one of %s", id, props.Quote(attribute), strings.Join(schema.Attributes, ", "))
	}
	return nil, nil
}

func (in *inspection) checkRetention(r *cfntemplate.Resource) {
	for _, policy := range []struct{ key, when string }{
		{"DeletionPolicy", "after the resource is deleted"},
		{"UpdateReplacePolicy", "after an update replaces it"},
	} {
		retained := ""
		r.Node.Get(policy.key).Visit(func(n *cfntemplate.Node) {
			if n.Text == "Retain" || n.Text == "RetainExceptOnCreate" {
				retained = n.Text
			}
		})
		if value, _ := in.anywhere.Value(r.Node.Get(policy.key)); retained != "" && value != "Delete" {
			in.report(severityWarning, r, policy.key,
				"%s: %s leaves the claim in force %s, and no stack can then detach its policies. Remove it, or drop the claim later with policylatch release.",
				policy.key, retained, policy.when)
		}
	}
}

func (in *inspection) checkLoops() {
	for _, loop := range in.template.Loops {
		loop.Visit(func(n *cfntemplate.Node) {
			if kind := n.Get("Type"); props.IsOurs(kind.String()) {
				in.add(finding{File: in.template.File, Line: kind.Line, Severity: severityWarning,
					Message: "resources inside this Fn::ForEach are not checked, since its list is not known; give the list's parameter with -p"})
			}
		})
	}
}
