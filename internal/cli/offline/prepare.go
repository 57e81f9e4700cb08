package offline

import (
	"maps"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// prepare refuses a template that CloudFormation would, before any step runs.
func (s *simulation) prepare(next *step) error {
	if next.action != deployAction {
		s.noteSpellings(next.policies)
		return nil
	}
	s.supplyParameters(next)
	evaluator := s.evaluator(next)
	if err := evaluator.CheckParameters(); err != nil {
		return err
	}
	graph, err := evaluator.Dependencies()
	if err != nil {
		return err
	}
	for _, r := range next.template.Resources {
		if _, active := graph[r.LogicalID]; !active {
			continue
		}
		if stray := next.template.StrayKeys(r); len(stray) > 0 && props.IsOurs(r.Type) {
			return &cfntemplate.Error{File: next.template.File, Line: r.Node.Get(stray[0]).Line, Message: r.LogicalID + ": " + strayKey(stray[0])}
		}
		properties, _ := evaluator.Properties(r) // Dependencies has met any error.
		for _, property := range slices.Sorted(maps.Keys(properties)) {
			s.noteSpellings(cfntemplate.Strings(properties[property]))
			s.noteUses(evaluator, property, r.Properties.Get(property))
		}
	}
	if s.serial {
		chain(next.template, graph)
	}
	return nil
}

func (s *simulation) evaluator(next *step) *cfntemplate.Evaluator {
	return &cfntemplate.Evaluator{Template: next.template, Parameters: next.parameters,
		AccountID: s.home.account, Region: s.home.region, Partition: s.home.partition, StackName: next.stack}
}

// spellSAMPolicies turns the bare names in the roles that SAM generates into ARNs, as SAM does.
func (s *simulation) spellSAMPolicies(next *step) {
	for _, r := range next.template.Resources {
		if !r.Generated {
			continue
		}
		policies := r.Properties.Get("ManagedPolicyArns").Items
		for i, item := range policies {
			if name, _ := s.evaluator(next).Value(item); text(name) != "" && !strings.HasPrefix(text(name), "arn:") {
				policy := s.policyNamed(text(name), false)
				policies[i] = &cfntemplate.Node{Kind: cfntemplate.Scalar, Line: item.Line, Text: "arn:" + s.home.partition + ":iam::aws:policy" + policy.Path() + policy.Name()}
			}
		}
	}
}

// supplyParameters gives values to the parameters that only the simulator can know:
// the function's ARN and the Identity Center instance.
func (s *simulation) supplyParameters(next *step) {
	supply := func(name, value string) {
		declaration := next.template.Root.Get("Parameters").Get(name)
		if _, given := next.parameters[name]; !given && declaration != nil && declaration.Get("Default") == nil {
			next.parameters[name] = value
		}
	}
	supply("ServiceToken", s.ServiceToken)
	for _, r := range next.template.Resources {
		supply(r.Properties.Get(props.InstanceArn).Get("Ref").String(), s.Cloud.SSO.InstanceARN)
		if props.IsOurs(r.Type) {
			supply(r.Properties.Get("ServiceToken").Get("Ref").String(), s.ServiceToken)
		}
	}
}

// chain makes each resource wait for the one before it, in an order that the graph allows.
func chain(template *cfntemplate.Template, graph map[string][]string) {
	waiting, previous := maps.Clone(graph), ""
	var place func(id string)
	place = func(id string) {
		needs, unplaced := waiting[id]
		if !unplaced {
			return
		}
		delete(waiting, id)
		for _, need := range needs {
			place(need)
		}
		if r := template.Resource(id); previous != "" {
			r.DependsOn = append(slices.Clip(r.DependsOn), previous)
		}
		previous = id
	}
	for _, r := range template.Resources {
		place(r.LogicalID)
	}
}
