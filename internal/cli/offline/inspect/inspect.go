// Package inspect finds what is wrong with a stack without deploying it.
package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/spec/awspolicy"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// Inspection gathers the findings in one stack.
type Inspection struct {
	template   *cfntemplate.Template
	parameters map[string]string
	install    offline.Install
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

	Findings []Finding
	found    map[Finding]bool
	// Resources counts those that are policylatch's.
	Resources int
}

// reach says which deploys of a stack an inspection is about.
type reach bool

const (
	// AnyDeploy tries each way that the conditions can go.
	AnyDeploy reach = false
	// ThisDeploy takes the default of each parameter that is not given.
	ThisDeploy reach = true
)

// Stack finds what is wrong with a stack, without deploying it. The findings are by file and line.
func Stack(s *offline.Stack, provider offline.Install, deploys reach) *Inspection {
	in := &Inspection{
		template: s.Template, parameters: s.Parameters, cases: []cfntemplate.Case{{}},
		waits: map[string]map[string]bool{}, nearMisses: map[nameQuestion]awspolicy.Policy{}, found: map[Finding]bool{},
	}
	in.install, _ = provider.In(s.Account)
	h := offline.EnvironmentOf([]*offline.Stack{s}, provider)
	in.anywhere = &cfntemplate.Evaluator{Template: s.Template, Parameters: s.Parameters, IgnoreDefaults: deploys == AnyDeploy}
	in.somewhere = &cfntemplate.Evaluator{Template: s.Template, Parameters: s.Parameters, IgnoreDefaults: deploys == AnyDeploy,
		AccountID: h.Account, Partition: h.Partition}

	graph, err := in.anywhere.Dependencies()
	if in.fault(err); err == nil {
		in.graph = graph
	}
	in.checkOthers()
	in.checkRepeatedKeys()
	in.checkOctalAccounts()
	in.checkSAMPolicies()
	ours := slices.DeleteFunc(slices.Clone(s.Template.Resources), func(r *cfntemplate.Resource) bool { return !offline.IsOurs(r) || in.anywhere.LeftOut(r) })
	if in.Resources += len(ours); len(s.Template.Resources) > 0 {
		if deploys == AnyDeploy {
			in.findCases()
		}
		in.checkResources(ours, h)
	}
	// Past the budget, what was found so far may only be for want of a value.
	if err := s.Template.OverBudget(); err != nil {
		in.Findings, in.found = nil, map[Finding]bool{}
		in.fault(err)
	}
	slices.SortStableFunc(in.Findings, func(a, b Finding) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)) })
	return in
}

func (in *Inspection) findCases() {
	cases, all := in.template.Cases(in.parameters)
	if in.cases = cases; !all {
		in.add(Finding{File: in.template.File, Severity: Note,
			Message: fmt.Sprintf("the conditions can go more ways than the %d nearest to the defaults that were tried; settle some with -p", len(cases))})
	}
}

func (in *Inspection) checkResources(ours []*cfntemplate.Resource, h offline.Environment) {
	for _, deploy := range in.cases {
		in.inEachCase = append(in.inEachCase, &cfntemplate.Evaluator{Template: in.template, Parameters: in.parameters, Case: deploy, AccountID: h.Account, Partition: h.Partition})
	}
	in.checkAttributes()
	for _, r := range ours {
		in.checkKeys(r)
		in.checkToken(r)
		in.checkProperties(r)
		in.checkRetention(r)
	}
	for _, deploy := range in.cases {
		s := NewSurvey(in.template, in.parameters, deploy, "", h)
		in.checkConflicts(s)
		in.checkQuotas(s)
		in.checkNatives(s)
		for _, c := range s.Claims {
			in.checkRefusals(s, c)
			in.checkPolicyNames(s, c)
			in.checkDependencies(s, c)
			in.checkUnseenPolicies(s, c)
			if c.Rule != nil {
				in.checkRule(s, c)
			}
		}
	}
}

// checkOthers says what is not checked, though it may be or hold one of our resources.
func (in *Inspection) checkOthers() {
	for _, r := range in.template.Omitted {
		resourceType, foreign := strings.CutSuffix(r.Type, offline.ForeignSuffix)
		switch {
		case !strings.HasPrefix(strings.ToLower(r.Type), "custom") || in.anywhere.LeftOut(r):
		case foreign:
			in.report(Note, r, "ServiceToken", "this %s is passed over: its ServiceToken is a function that is not policylatch's.", resourceType)
		case offline.IsOurs(r):
			in.Resources++
			in.report(Warning, r, "Properties", computedProperties)
		case props.NearestType(r.Type) != "":
			in.report(Warning, r, "Type", "%s is not a policylatch resource type, so it is not checked. Did you mean %s?", props.Quote(r.Type), props.NearestType(r.Type))
		}
	}
	holdsOurs := map[int]bool{}
	for _, loop := range in.template.Loops {
		loop.Visit(func(n *cfntemplate.Node) {
			holdsOurs[loop.Line] = holdsOurs[loop.Line] || props.IsOurs(n.Get("Type").String())
		})
	}
	for _, gap := range in.template.Gaps {
		severity := Note
		if holdsOurs[gap.Line] {
			severity = Warning
		}
		in.add(Finding{File: gap.File, Line: gap.Line, Severity: severity, Message: NotChecked + gap.String()})
	}
}

func (in *Inspection) add(f Finding) {
	if !in.found[f] {
		in.found[f], in.Findings = true, append(in.Findings, f)
	}
}

func (in *Inspection) fault(err error) {
	if err != nil {
		in.add(FindingOf(in.template.File, err))
	}
}

func (in *Inspection) report(severity string, r *cfntemplate.Resource, key, format string, args ...any) {
	in.add(findingAt(severity, r, key, format, args...))
}

func (in *Inspection) checkRetention(r *cfntemplate.Resource) {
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
			in.report(Warning, r, policy.key,
				"%s: %s leaves the claim in force %s, and no stack can then detach its policies. Remove it, or drop the claim later with policylatch release.",
				policy.key, retained, policy.when)
		}
	}
}
