package cfnapi

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"

	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

// maxTemplateBody is the most bytes that a TemplateBody may have.
const maxTemplateBody = 51200

var stackName = regexp.MustCompile(`^[a-zA-Z][-a-zA-Z0-9]{0,127}$`)

// request is a call's parameters.
type request struct{ url.Values }

func (r request) isTrue(name string) bool { return r.Get(name) == "true" }

// list reads a list of strings.
func (r request) list(name string) (members []string) {
	for i := 1; r.Has(fmt.Sprint(name, ".member.", i)); i++ {
		members = append(members, r.Get(fmt.Sprint(name, ".member.", i)))
	}
	return members
}

// definition is a template with the values of its parameters.
type definition struct {
	body       string
	template   *cfntemplate.Template
	parameters map[string]string
}

// template reads the call's template. previous is the stack's, for UsePreviousTemplate.
func (r request) template(previous definition) (definition, error) {
	body := r.Get("TemplateBody")
	if r.isTrue("UsePreviousTemplate") {
		body = previous.body
	}
	switch {
	case r.Has("TemplateURL"):
		return definition{}, refuse("InvalidAction", "cfnapi does not simulate TemplateURL")
	case body == "":
		return definition{}, invalid("Either Template URL or Template Body must be specified.")
	case len(body) > maxTemplateBody:
		return definition{}, invalid("1 validation error detected: Value at 'templateBody' failed to satisfy constraint: Member must have length less than or equal to %d", maxTemplateBody)
	}
	template, err := cfntemplate.Parse("template", []byte(body))
	if err != nil {
		return definition{}, invalid("Template format error: %v", err)
	}
	return definition{body: body, template: template}, nil
}

// definition reads the call's template and parameters, and checks its capabilities.
func (r request) definition(previous definition) (definition, error) {
	d, err := r.template(previous)
	if err != nil {
		return d, err
	}
	d.parameters = map[string]string{}
	for i := 1; ; i++ {
		member := fmt.Sprint("Parameters.member.", i, ".")
		key := r.Get(member + "ParameterKey")
		if key == "" {
			break
		}
		if d.template.Root.Get("Parameters").Get(key) == nil {
			return d, invalid("Parameters: [%s] do not exist in the template", key)
		}
		if !r.isTrue(member + "UsePreviousValue") {
			d.parameters[key] = r.Get(member + "ParameterValue")
		} else if value, had := previous.value(key); had {
			d.parameters[key] = value
		} else {
			return d, invalid("Invalid input for parameter key %s. Cannot specify usePreviousValue as true for a parameter key not in the previous template", key)
		}
	}
	given := r.list("Capabilities")
	if needed := d.capability(); needed != "" && !slices.Contains(given, needed) && !slices.Contains(given, namedIAM) {
		return d, refuse("InsufficientCapabilitiesException", "Requires capabilities : [%s]", needed)
	}
	return d, nil
}

// value is a parameter's, given or by default.
func (d definition) value(key string) (string, bool) {
	if value, given := d.parameters[key]; given || d.template == nil {
		return value, given
	}
	fallback := d.template.Root.Get("Parameters").Get(key).Get("Default")
	return fallback.String(), fallback != nil
}

const namedIAM = "CAPABILITY_NAMED_IAM"

// iamNames are the types that need a capability, each with the property that gives it a name.
var iamNames = map[string]string{
	"AWS::IAM::Role": "RoleName", "AWS::IAM::User": "UserName", "AWS::IAM::Group": "GroupName",
	"AWS::IAM::ManagedPolicy": "ManagedPolicyName", "AWS::IAM::InstanceProfile": "InstanceProfileName", "AWS::IAM::Policy": "",
}

// capability is the one that a caller must acknowledge, or "".
func (d definition) capability() (needed string) {
	for _, r := range d.template.Resources {
		if property, ok := iamNames[r.Type]; ok && r.Properties.Get(property) != nil {
			return namedIAM
		} else if ok {
			needed = "CAPABILITY_IAM"
		}
	}
	return needed
}
