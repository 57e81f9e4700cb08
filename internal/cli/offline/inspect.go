package offline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/spec/awspolicy"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// inspection gathers the findings in one stack.
type inspection struct {
	template   *cfntemplate.Template
	parameters map[string]string
	install    install
	// anywhere knows only what holds in every deploy. somewhere also has an account,
	// so that an ARN built with Fn::Sub can be judged.
	anywhere, somewhere *cfntemplate.Evaluator
	// cases are the ways in which the conditions can go.
	cases      []cfntemplate.Case
	inEachCase []*cfntemplate.Evaluator
	// graph is nil if the template has a fault that keeps it from being drawn.
	graph      map[string][]string
	waits      map[string]map[string]bool
	nearMisses map[nameQuestion]awspolicy.Policy

	findings []finding
	found    map[finding]bool
	// resources counts those that are policylatch's.
	resources int
}

// reach says which deploys of a stack an inspection is about.
type reach bool

const (
	// anyDeploy tries each way that the conditions can go.
	anyDeploy reach = false
	// thisDeploy takes the default of each parameter that is not given.
	thisDeploy reach = true
)

// inspect finds what is wrong with a stack, without deploying it. The findings are by file and line.
func inspect(s *stack, provider install, deploys reach) *inspection {
	in := &inspection{
		template: s.Template, parameters: s.Parameters, cases: []cfntemplate.Case{{}},
		waits: map[string]map[string]bool{}, nearMisses: map[nameQuestion]awspolicy.Policy{}, found: map[finding]bool{},
	}
	in.install, _ = provider.in(s.Account)
	h := homeOf([]*stack{s}, provider)
	in.anywhere = &cfntemplate.Evaluator{Template: s.Template, Parameters: s.Parameters, IgnoreDefaults: deploys == anyDeploy}
	in.somewhere = &cfntemplate.Evaluator{Template: s.Template, Parameters: s.Parameters, IgnoreDefaults: deploys == anyDeploy,
		AccountID: h.account, Partition: h.partition}

	graph, err := in.anywhere.Dependencies()
	if in.fault(err); err == nil {
		in.graph = graph
	}
	in.checkOthers()
	in.checkRepeatedKeys()
	ours := slices.DeleteFunc(slices.Clone(s.Template.Resources), func(r *cfntemplate.Resource) bool { return !isOurs(r) || in.anywhere.LeftOut(r) })
	if in.resources += len(ours); len(ours) > 0 {
		if deploys == anyDeploy {
			in.findCases()
		}
		in.checkOurs(ours, h)
	}
	// Past the budget, what was found so far may only be for want of a value.
	if err := s.Template.OverBudget(); err != nil {
		in.findings, in.found = nil, map[finding]bool{}
		in.fault(err)
	}
	slices.SortStableFunc(in.findings, func(a, b finding) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)) })
	return in
}

func (in *inspection) findCases() {
	cases, all := in.template.Cases(in.parameters)
	if in.cases = cases; !all {
		in.add(finding{File: in.template.File, Severity: severityNote,
			Message: fmt.Sprintf("the conditions can go more ways than the %d nearest to the defaults that were tried; settle some with -p", len(cases))})
	}
}

func (in *inspection) checkOurs(ours []*cfntemplate.Resource, h home) {
	for _, deploy := range in.cases {
		in.inEachCase = append(in.inEachCase, &cfntemplate.Evaluator{Template: in.template, Parameters: in.parameters, Case: deploy, AccountID: h.account, Partition: h.partition})
	}
	in.checkAttributes()
	for _, r := range ours {
		in.checkKeys(r)
		in.checkToken(r)
		in.checkProperties(r)
		in.checkRetention(r)
	}
	for _, deploy := range in.cases {
		s := newSurvey(in.template, in.parameters, deploy, "", h)
		in.checkFights(s)
		in.checkQuotas(s)
		for _, c := range s.claims {
			in.checkRefusals(s, c)
			in.checkPolicyNames(s, c)
			in.checkDependencies(s, c)
			in.checkUnseenPolicies(s, c)
		}
	}
}

// checkOthers says what is not checked, though it may be or hold one of our resources.
func (in *inspection) checkOthers() {
	for _, r := range in.template.Omitted {
		resourceType, foreign := strings.CutSuffix(r.Type, foreignSuffix)
		switch {
		case !strings.HasPrefix(strings.ToLower(r.Type), "custom") || in.anywhere.LeftOut(r):
		case foreign:
			in.report(severityNote, r, "ServiceToken", "this %s is passed over: its ServiceToken is a function that is not policylatch's.", resourceType)
		case isOurs(r):
			in.resources++
			in.report(severityWarning, r, "Properties", computedProperties)
		case props.NearestType(r.Type) != "":
			in.report(severityWarning, r, "Type", "%s is not a policylatch resource type, so it is not checked. Did you mean %s?", props.Quote(r.Type), props.NearestType(r.Type))
		}
	}
	holdsOurs := map[int]bool{}
	for _, loop := range in.template.Loops {
		loop.Visit(func(n *cfntemplate.Node) {
			holdsOurs[loop.Line] = holdsOurs[loop.Line] || props.IsOurs(n.Get("Type").String())
		})
	}
	for _, gap := range in.template.Gaps {
		severity := severityNote
		if holdsOurs[gap.Line] {
			severity = severityWarning
		}
		in.add(finding{File: gap.File, Line: gap.Line, Severity: severity, Message: notChecked + gap.String()})
	}
}

func (in *inspection) add(f finding) {
	if !in.found[f] {
		in.found[f], in.findings = true, append(in.findings, f)
	}
}

func (in *inspection) fault(err error) {
	if err != nil {
		in.add(findingOf(in.template.File, err))
	}
}

func (in *inspection) report(severity string, r *cfntemplate.Resource, key, format string, args ...any) {
	in.add(findingAt(severity, r, key, format, args...))
}

// findingAt places a finding at a property or an attribute of the resource, or else at its first line.
func findingAt(severity string, r *cfntemplate.Resource, key, format string, args ...any) finding {
	line := cmp.Or(r.Properties.Get(key), r.Node.Get(key), r.Node).Line
	return finding{File: r.File, Line: line, Severity: severity, Resource: r.LogicalID, Message: fmt.Sprintf(format, args...), kind: format}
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
