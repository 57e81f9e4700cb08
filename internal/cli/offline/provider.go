package offline

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/policylatch/policylatch/internal/sim/world"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// foreignSuffix ends the type of a resource that has a type like ours and another provider,
// so that nothing takes it for ours.
const foreignSuffix = " of another provider"

func markForeign(template *cfntemplate.Template) {
	evaluator := &cfntemplate.Evaluator{Template: template}
	for _, r := range template.Resources {
		if !r.IsCustom() || props.NearestType(r.Type) == "" {
			continue
		}
		token, _ := evaluator.Value(r.Properties.Get("ServiceToken")) // The caller meets the error later.
		id, isARN := strings.CutSuffix(strings.TrimPrefix(expressionOf(token), "${"), ".Arn}")
		if function := template.Resource(id); isARN && function != nil && isOtherFunction(function) {
			r.Type += foreignSuffix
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

func (in *inspection) checkToken(r *cfntemplate.Resource) {
	r.Properties.Get("ServiceToken").Visit(func(n *cfntemplate.Node) {
		export, _ := in.anywhere.Value(n.Get("Fn::ImportValue")) // The caller has reported the error.
		if doubt := doubtExport(text(export)); doubt != "" {
			in.report(severityWarning, r, "ServiceToken", "%s", doubt)
		}
	})
}

// doubtExport says so if an export's name looks like a misspelling of the provider's.
func doubtExport(name string) string {
	const near = 3
	if name == world.TokenExport || len(name) > len(world.TokenExport)+near || levenshtein.ComputeDistance(strings.ToLower(name), world.TokenExport) > near {
		return ""
	}
	return fmt.Sprintf("ServiceToken imports %s, which policylatch does not export. Did you mean %s?", props.Quote(name), world.TokenExport)
}
