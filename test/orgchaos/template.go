package orgchaos

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/test/orgchaos/model"
)

type object = map[string]any

// resource is one custom resource. Its slices are shared between templates: replace them, never change them.
type resource struct {
	model.Declaration
	id string
	// timeout and settle are left out when they are zero.
	timeout, settle int
	// byID spells everything by its id or ARN, and not by its name. Principals keep their names, since their ids can change.
	byID bool
}

type template []resource

// render writes the template as JSON, and records what each resource's properties mean.
func (s *simulation) render(t template) (text, story string) {
	resources := object{"Topic": object{"Type": "AWS::SNS::Topic"}}
	for _, r := range t {
		kind, properties := s.spell(r)
		s.meanings.Store(fingerprint(properties), r.Declaration)
		story += fmt.Sprintf("\n        %s %s timeout=%d", r.id, strings.ReplaceAll(fingerprint(properties), `"`, ""), r.timeout)
		properties["ServiceToken"] = s.ServiceToken
		if r.timeout > 0 {
			properties["ServiceTimeout"] = strconv.Itoa(r.timeout)
		}
		resources[r.id] = object{"Type": "Custom::" + kind, "Properties": properties}
	}
	return string(must(json.Marshal(object{"Resources": resources}))), story
}

func (s *simulation) meaning(properties map[string]any) model.Declaration {
	declaration, _ := s.meanings.Load(fingerprint(properties))
	return declaration.(model.Declaration)
}

func fingerprint(properties object) string {
	properties = maps.Clone(properties)
	maps.DeleteFunc(properties, func(name string, _ any) bool { return strings.HasPrefix(name, "Service") })
	return string(must(json.Marshal(properties)))
}

func (s *simulation) spell(r resource) (kind string, properties object) {
	properties = object{}
	for name, value := range map[string]string{
		"IfAlreadyAttached": r.IfAlreadyAttached, "Exclusive": strconv.FormatBool(r.Exclusive), "AutoRepair": strconv.FormatBool(r.AutoRepair),
		"Trigger": strconv.Itoa(r.Trigger), "SettleSeconds": strconv.Itoa(r.settle),
	} {
		if value != "" && value != "0" && value != "false" {
			properties[name] = value
		}
	}
	if r.Kind == model.Assignment {
		s.spellRule(r, properties)
		return "PermissionSetAssignment", properties
	}
	if kind = "RolePolicyAttachment"; r.Targets[0] == role {
		properties["RoleName"] = role
	} else {
		kind, properties["PermissionSetArn"] = "PermissionSetPolicyAttachment", r.Targets[0]
	}
	if r.Kind == model.Boundary {
		properties["PolicyArn"] = r.Items[0]
		return "PermissionsBoundaryAttachment", properties
	}
	properties["PolicyArns"] = r.Items
	return kind, properties
}

func (s *simulation) spellRule(r resource, properties object) {
	add := func(property, id, name string) {
		list, _ := properties[property].([]string)
		properties[property] = append(list, map[bool]string{true: id, false: name}[r.byID])
	}
	for _, arn := range r.Targets {
		add("PermissionSets", arn, s.setNames[arn])
	}
	if len(r.Items) == 0 {
		properties["Groups"] = []string{}
	}
	for _, principal := range r.Items {
		kind, name := splitName(principal)
		add(map[awssim.Kind]string{awssim.Group: "Groups", awssim.User: "Users"}[kind], name, name)
	}
	for property, ids := range map[string][]string{
		"Accounts": r.Accounts, "ExceptAccounts": r.ExceptAccounts, "OrganizationalUnits": r.Units, "ExceptOrganizationalUnits": r.ExceptUnits,
	} {
		for _, id := range ids {
			add(property, id, cmp.Or(paths[id], accountName(id)))
		}
	}
	for _, principal := range r.Except {
		add("Except", principal[:len(principal)-1]+"*", principal)
	}
	if r.Mistake != "" {
		add(map[bool]string{true: "Groups", false: "ExceptOrganizationalUnits"}[r.byID], r.Mistake, r.Mistake)
	}
	if r.MaxRemovals != nil {
		properties["MaxRemovals"] = strconv.Itoa(*r.MaxRemovals)
	}
}
