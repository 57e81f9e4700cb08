package inspect

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/sim/world"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/native"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// longestTimeout is CloudFormation's limit on ServiceTimeout, and its default.
const longestTimeout = 3600

// shortestTimeout leaves room for Lambda's two retries, which come about one and three
// minutes after a crash, and for the function's waits for IAM on the last of them.
const shortestTimeout = 300

const computedProperties = "Properties come from a function, so they are not checked. Write them out."

func (in *Inspection) checkKeys(r *cfntemplate.Resource) {
	for _, key := range in.template.StrayKeys(r) {
		in.add(Finding{File: r.File, Line: r.Node.Get(key).Line, Severity: Error, Resource: r.LogicalID, Blocks: true,
			Message: props.Quote(key) + " is not a resource attribute. Indent it under Properties, or check its spelling."})
	}
}

// checkRepeatedKeys warns of a key that is written twice, where the one that loses may have been about access.
func (in *Inspection) checkRepeatedKeys() {
	check := func(r *cfntemplate.Resource, n *cfntemplate.Node, matters func(cfntemplate.Entry) bool) {
		for _, entry := range n.Overridden {
			if matters(entry) {
				in.add(Finding{File: r.File, Line: n.Get(entry.Key).Line, Severity: Warning, Message: fmt.Sprintf(
					"the key %s is already on line %d, and CloudFormation takes only the last. Remove or rename one of the two.", props.Quote(entry.Key), entry.Value.Line)})
			}
		}
	}
	always := func(cfntemplate.Entry) bool { return true }
	holdsAccess := func(entry cfntemplate.Entry) (holds bool) {
		entry.Value.Visit(func(n *cfntemplate.Node) { holds = holds || props.IsOurs(n.Text) || native.Listed(n.Text) })
		return holds
	}
	for _, r := range in.template.Resources {
		check(r, r.Node, always)
		r.Properties.Visit(func(n *cfntemplate.Node) { check(r, n, always) })
	}
	seen := map[*cfntemplate.Node]bool{}
	for _, r := range slices.Concat(in.template.Resources, in.template.Omitted) {
		if section := r.Section("Resources"); !seen[section] {
			seen[section] = true
			check(r, section, holdsAccess)
			check(r, r.Document(), holdsAccess)
		}
	}
}

func (in *Inspection) checkProperties(r *cfntemplate.Resource) {
	evaluator := in.somewhere
	if evaluator.LeftOut(r) {
		evaluator = in.anywhere
	}
	if _, _, computed := r.Properties.Function(); computed {
		in.report(Warning, r, "Properties", computedProperties)
		return
	}
	properties, err := evaluator.Properties(r)
	if err != nil {
		in.fault(err)
		return
	}
	certain := faultsIn(r.Type, properties)
	for _, f := range certain {
		found := findingAt(f.severity, r, f.property, "%s", f.message)
		found.Blocks = f.blocks
		in.add(found)
	}
	// One value is tried at a time: a mix of several may be one that no deploy is meant to have.
	for _, possible := range in.possibleValues(r, properties) {
		tried := maps.Clone(properties)
		maps.Copy(tried, possible)
		for _, f := range faultsIn(r.Type, tried) {
			if !slices.Contains(certain, f) {
				in.report(f.severity, r, f.property, "%s (Found with a parameter's default, or under a condition.)", f.message)
			}
		}
	}
}

// possibleValues are what defaults and conditions can make of the properties, each alone in a map.
// A blank is left out, since it stands for a parameter that a deploy is to give.
func (in *Inspection) possibleValues(r *cfntemplate.Resource, certain map[string]any) (values []map[string]any) {
	seen := map[string]bool{}
	for name, value := range certain {
		seen[fmt.Sprint(name, " ", value)] = true
	}
	for _, evaluator := range in.inEachCase {
		if r.Properties == nil || evaluator.LeftOut(r) {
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
	return offline.Text(value) == ""
}

type fault struct {
	severity, property, message string
	blocks                      bool
}

var secureReference = regexp.MustCompile(`\{\{resolve:(ssm-secure|secretsmanager):`)

func faultsIn(resourceType string, properties map[string]any) (faults []fault) {
	add := func(property, format string, args ...any) {
		faults = append(faults, fault{severity: Error, property: property, message: fmt.Sprintf(format, args...)})
	}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if match := secureReference.FindStringSubmatch(fmt.Sprint(properties[name])); match != nil {
			faults = append(faults, fault{Error, name, name + " holds a dynamic reference to " + match[1] +
				", which CloudFormation does not resolve for a custom resource. Use a plain ssm reference, or a parameter.", true})
		}
	}
	properties = offline.ReplaceUnknown(properties, func(cfntemplate.Unknown) any { return props.Unknown })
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
		} else if seconds < shortestTimeout {
			faults = append(faults, fault{severity: Warning, property: "ServiceTimeout", message: fmt.Sprintf(
				"ServiceTimeout is %d seconds, so CloudFormation may give up before Lambda has retried a crashed invocation. Give at least %d.", seconds, shortestTimeout)})
		}
	}
	return faults
}
