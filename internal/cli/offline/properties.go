package offline

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/sim/world"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// longestTimeout is CloudFormation's limit on ServiceTimeout, and its default.
const longestTimeout = 3600

func (in *inspection) checkKeys(r *cfntemplate.Resource) {
	for _, key := range in.template.StrayKeys(r) {
		in.add(finding{File: in.template.File, Line: r.Node.Get(key).Line, Severity: severityError, Resource: r.LogicalID, Message: strayKey(key)})
	}
}

func strayKey(key string) string {
	return props.Quote(key) + " is not a resource attribute. Indent it under Properties, or check its spelling."
}

func (in *inspection) checkProperties(r *cfntemplate.Resource) {
	evaluator := in.somewhere
	if leftOut(evaluator, r) {
		evaluator = in.anywhere
	}
	if _, _, computed := r.Properties.Function(); computed || r.Properties.Get("Fn::Transform") != nil {
		in.report(severityWarning, r, "Properties", "Properties come from a function, so they are not checked. Write them out.")
		return
	}
	properties, err := evaluator.Properties(r)
	if err != nil {
		in.fault(err)
		return
	}
	certain := faultsIn(r.Type, properties)
	for _, f := range certain {
		in.report(severityError, r, f.property, "%s", f.message)
	}
	// One value is tried at a time: a mix of several may be one that no deploy is meant to have.
	for _, possible := range in.possibleValues(r) {
		tried := maps.Clone(properties)
		maps.Copy(tried, possible)
		for _, f := range faultsIn(r.Type, tried) {
			if !slices.Contains(certain, f) {
				in.report(severityError, r, f.property, "%s (Found with a parameter's default, or under a condition.)", f.message)
			}
		}
	}
}

// possibleValues are what defaults and conditions can make of the properties, each alone in a map.
// A blank is left out, since it stands for a parameter that a deploy is to give.
func (in *inspection) possibleValues(r *cfntemplate.Resource) (values []map[string]any) {
	seen := map[string]bool{}
	for _, c := range in.cases {
		evaluator := &cfntemplate.Evaluator{Template: in.template, Parameters: in.parameters, Case: c,
			AccountID: in.somewhere.AccountID, Partition: in.somewhere.Partition}
		if r.Properties == nil || leftOut(evaluator, r) {
			continue
		}
		for _, name := range r.Properties.Keys {
			value, err := evaluator.Value(r.Properties.Get(name))
			if key := fmt.Sprint(name, " ", value); err == nil && !isBlank(value) && !seen[key] {
				seen[key], values = true, append(values, map[string]any{name: value})
			}
		}
	}
	return values
}

func isBlank(value any) bool {
	switch v := value.(type) {
	case []any:
		return !slices.ContainsFunc(v, func(item any) bool { return !isBlank(item) })
	case map[string]any:
		return isBlank(v["Name"])
	case cfntemplate.Unknown:
		return false
	}
	return text(value) == ""
}

type fault struct{ property, message string }

func faultsIn(resourceType string, properties map[string]any) (faults []fault) {
	add := func(property, format string, args ...any) {
		faults = append(faults, fault{property, fmt.Sprintf(format, args...)})
	}
	properties = replaceUnknown(properties, func(cfntemplate.Unknown) any { return props.Unknown })
	declaration, err := props.Parse(resourceType, properties, attach.Account{})
	for _, f := range props.Errors(err) {
		add(f.Property, "%v", f)
	}
	if token := properties["ServiceToken"]; token == nil || token == "" {
		add("ServiceToken", "ServiceToken is missing. Add ServiceToken: !ImportValue %s.", world.TokenExport)
	}
	if timeout, known := properties["ServiceTimeout"].(string); known {
		seconds, err := strconv.Atoi(timeout)
		if err != nil || seconds < 1 || seconds > longestTimeout {
			add("ServiceTimeout", "ServiceTimeout holds %s. Give whole seconds, from 1 to %d.", props.Quote(timeout), longestTimeout)
		} else if 2*declaration.SettleSeconds > seconds {
			add(props.SettleSeconds, "SettleSeconds is more than half of ServiceTimeout. Lower it, or raise ServiceTimeout.")
		}
	}
	return faults
}
