package chaos

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/test/chaos/model"
)

type object = map[string]any

// resource is one custom resource. Its slices are shared between templates: replace them, never change them.
type resource struct {
	model.Declaration
	id string
	// kind is the kind of target that the resource's type is for.
	kind awssim.Kind
	// timeout and maxRemovals are left out when they are zero.
	timeout, maxRemovals, trigger int
	// spelling seeds the way in which the properties are written. Zero is the clean way.
	spelling uint64
}

// template is a stack's resources.
type template struct {
	resources []resource
	// role, if set, names a role of the stack's own, which has the force-detach tag.
	role string
}

func (t template) String() string {
	var text strings.Builder
	for _, r := range t.resources {
		fmt.Fprintf(&text, "\n        %s %s timeout=%d trigger=%d spelling=%d", r.id, r.Declaration, r.timeout, r.trigger, r.spelling)
	}
	return text.String()
}

// render writes the template as JSON, and records what each resource's properties mean.
func (s *simulation) render(t template) string {
	resources := object{"Topic": object{"Type": "AWS::SNS::Topic"}}
	if t.role != "" {
		resources["Role"] = object{"Type": "AWS::IAM::Role", "Properties": object{
			"RoleName": t.role, "Tags": []any{object{"Key": forceTag, "Value": "true"}},
		}}
	}
	for _, r := range t.resources {
		kind, properties := speller{s.account, r, newDice(r.spelling, 0)}.spell()
		s.meanings.Store(fingerprint(properties), r.Declaration)
		properties["ServiceToken"] = s.world.ServiceToken
		if r.timeout > 0 {
			properties["ServiceTimeout"] = strconv.Itoa(r.timeout)
		}
		entry := object{"Type": "Custom::" + kind, "Properties": properties}
		if slices.Contains(r.Targets, model.Target{Kind: awssim.Role, Name: t.role}) {
			entry["DependsOn"] = "Role"
		}
		resources[r.id] = entry
	}
	return string(must(json.Marshal(object{"Resources": resources})))
}

func (s *simulation) meaning(properties map[string]any) model.Declaration {
	declaration, _ := s.meanings.Load(fingerprint(properties))
	return declaration.(model.Declaration)
}

func fingerprint(properties object) string {
	properties = maps.Clone(properties)
	delete(properties, "ServiceToken")
	delete(properties, "ServiceTimeout")
	return string(must(json.Marshal(properties)))
}

// speller writes a resource's properties in one of the ways that people do.
type speller struct {
	*account
	resource
	dice dice
}

// either returns the clean spelling, or at times one of the others.
func (s speller) either(clean string, others ...string) string {
	if s.spelling == 0 || s.dice.oneIn(3) {
		return clean
	}
	return fmt.Sprintf(pick(s.dice, "%s", "%s", "%s", " %s ", "%s\n"), pick(s.dice, others...))
}

func (s speller) spell() (resourceType string, properties object) {
	properties = object{}
	switch s.Purpose {
	case model.Principals:
		resourceType, properties["PolicyArn"] = "PolicyAttachment", s.policy(s.Policies[0])
		for _, target := range s.Targets {
			list, _ := properties[string(target.Kind)+"s"].([]any)
			properties[string(target.Kind)+"s"] = append(list, s.principal(target))
		}
	case model.Policies:
		resourceType = string(s.kind) + "PolicyAttachment"
		s.spellTarget(properties)
		s.spellPolicies(properties)
	case model.Boundary:
		resourceType = "PermissionsBoundaryAttachment"
		s.spellTarget(properties)
		if policy := s.Policies[0]; policy[0] == '/' {
			properties["CustomerManagedPolicyReference"] = s.reference(policy)
		} else {
			properties["PolicyArn"] = s.policy(policy)
		}
	case model.ForceDetach:
		resourceType = "ForceDetach"
		s.spellTarget(properties)
	}
	s.spellOptions(properties)
	return resourceType, properties
}

func (s speller) spellOptions(properties object) {
	if choice := s.IfAlreadyAttached; choice != "" {
		properties["IfAlreadyAttached"] = s.either(choice, strings.ToLower(choice), strings.ToUpper(choice))
	}
	if s.Exclusive {
		properties["Exclusive"] = s.either("true", "True", "TRUE")
		var patterns []any
		for _, spared := range s.Except {
			name := cmp.Or(s.names[spared], path.Base(spared))
			patterns = append(patterns, s.either(name, name[:len(name)-2]+"*"))
		}
		if patterns != nil {
			properties["Except"] = patterns
		}
		if s.maxRemovals > 0 {
			properties["MaxRemovals"] = strconv.Itoa(s.maxRemovals)
		}
	}
	if s.NoProvision {
		properties["Provision"] = s.either("false", "False")
	}
	if s.trigger > 0 {
		properties["Trigger"] = strconv.Itoa(s.trigger)
	}
}

func (s speller) spellTarget(properties object) {
	target := s.Targets[0]
	switch {
	case target.Kind != awssim.PermissionSetKind:
		properties[string(target.Kind)+"Name"] = s.principal(target)
	case s.spelling == 0:
		properties["PermissionSetArn"], properties["InstanceArn"] = target.Name, s.cloud.SSO.InstanceARN
	default:
		properties[pick(s.dice, "PermissionSetArn", "PermissionSetName")] = s.either(target.Name, s.setNames[target.Name])
	}
}

func (s speller) principal(target model.Target) string {
	name := s.nameOf(target)
	full := s.paths[target.Name] + name
	if full[0] != '/' {
		full = "/" + full
	}
	arn := "arn:" + s.cloud.Partition + ":iam::" + s.cloud.Account + ":" + strings.ToLower(string(target.Kind)) + full
	return s.either(name, arn, full, full[1:], strings.ToLower(name), strings.ToUpper(name))
}

func (s speller) policy(arn string) string {
	_, full, _ := strings.Cut(arn, ":policy/")
	name := path.Base(arn)
	return s.either(arn, name, full, strings.TrimSuffix(arn, name)+strings.ToLower(name))
}

func (s speller) reference(policy string) any {
	directory, name := path.Split(policy)
	clean := object{"Name": name, "Path": directory}
	if s.spelling == 0 {
		return clean
	}
	return pick[any](s.dice, clean, object{"Name": name, "Path": strings.Trim(directory, "/")}, object{"Name": policy[1:]},
		policy[1:], "arn:"+s.cloud.Partition+":iam::"+memberAccount+":policy"+policy)
}

func (s speller) spellPolicies(properties object) {
	arns, references := []any{}, []any{}
	for _, policy := range s.Policies {
		if policy[0] == '/' {
			references = append(references, s.reference(policy))
		} else {
			arns = append(arns, s.policy(policy))
		}
	}
	if len(references) > 0 {
		properties["CustomerManagedPolicyReferences"] = references
	}
	properties["PolicyArns"] = arns
	if s.spelling == 0 || len(arns) == 0 {
		return
	}
	switch s.dice.IntN(4) {
	case 0:
		properties["PolicyArns"] = append(arns, "", arns[0])
	case 1:
		properties["PolicyArn"], properties["PolicyArns"] = arns[0], arns[1:]
	case 2:
		properties["PolicyArns"] = strings.Join(slices.DeleteFunc(slices.Clone(s.Policies), func(p string) bool { return p[0] == '/' }), ",")
	}
}
