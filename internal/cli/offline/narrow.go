package offline

import (
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/sim/world"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/native"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// IsOurs reports whether policylatch's function serves the resource.
func IsOurs(r *cfntemplate.Resource) bool {
	return props.IsOurs(r.Type) || r.IsCustom() && callsProvider(r)
}

// narrow keeps our resources, and of the others only what bears on access. The rest is for cfn-lint to judge.
func narrow(template *cfntemplate.Template, parameters map[string]string) *cfntemplate.Template {
	var gaps []cfntemplate.Gap
	narrowed := template.Narrow(parameters, func(r *cfntemplate.Resource) (*cfntemplate.Node, bool) {
		if r.Type != "" && !IsOurs(r) && native.Of(r.Type).Simulated() == nil {
			return nil, false
		}
		if r.Type == "" || r.Properties.Get("Fn::Transform") != nil || r.Node.Get("Fn::Transform") != nil {
			gaps = append(gaps, cfntemplate.Gap{File: r.File, Line: r.Line, What: "the resource " + r.LogicalID, Why: "a macro writes it"})
			return nil, false
		}
		if IsOurs(r) {
			return r.Properties, true
		}
		properties := r.Properties.Only(native.Of(r.Type).Simulated()...)
		if tags := properties.Get("Tags"); tags != nil && tags.Kind == cfntemplate.List {
			kept := *tags
			kept.Items = slices.DeleteFunc(slices.Clone(tags.Items), isOtherTag)
			properties.Fields["Tags"] = &kept
		}
		return properties, true
	})
	narrowed.Gaps = slices.Concat(narrowed.Gaps, gaps)
	return narrowed
}

// isOtherTag reports whether a tag is plainly not the one that allows a Custom::ForceDetach.
func isOtherTag(tag *cfntemplate.Node) bool {
	key := tag.Get("Key").String()
	return key != "" && !strings.EqualFold(key, attach.ForceDetachTag)
}

// ForeignSuffix ends the type of a resource that has a type like ours and another provider,
// so that nothing takes it for ours.
const ForeignSuffix = " of another provider"

func markForeign(template *cfntemplate.Template) {
	evaluator := &cfntemplate.Evaluator{Template: template}
	for _, r := range template.Resources {
		if !r.IsCustom() || props.NearestType(r.Type) == "" {
			continue
		}
		token, _ := evaluator.Value(r.Properties.Get("ServiceToken")) // The caller meets the error later.
		id, isARN := strings.CutSuffix(strings.TrimPrefix(ExpressionOf(token), "${"), ".Arn}")
		if function := template.Resource(id); isARN && function != nil && isOtherFunction(function) {
			r.Type += ForeignSuffix
		}
	}
}

// isOtherFunction knows our function by its name, or by the variable that it cannot run without.
func isOtherFunction(r *cfntemplate.Resource) bool {
	hasTable := func(properties *cfntemplate.Node) (has bool) {
		properties.Get("Environment").Visit(func(n *cfntemplate.Node) { has = has || n.Get("POLICYLATCH_TABLE") != nil })
		return has
	}
	serverless := r.Type == "AWS::Serverless::Function"
	ours := r.Properties.Get("FunctionName").String() == world.Function || hasTable(r.Properties) ||
		serverless && hasTable(r.Section("Globals").Get("Function"))
	return !ours && (serverless || r.Type == "AWS::Lambda::Function")
}

func callsProvider(r *cfntemplate.Resource) (calls bool) {
	r.Properties.Get("ServiceToken").Visit(func(n *cfntemplate.Node) {
		calls = calls || n.Text == world.TokenExport || strings.HasSuffix(n.Text, ":function:"+world.Function)
	})
	return calls
}
