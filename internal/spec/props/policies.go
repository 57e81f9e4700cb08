package props

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/core/attach"
)

func (p *parser) readPolicies() {
	if p.Purpose == attach.ForceDetach {
		return
	}
	properties := p.schema.Policies
	if p.onPrincipals() {
		properties = slices.DeleteFunc(slices.Clone(properties), isReferenceProperty)
	}
	single := !slices.Contains(properties, PolicyArns)
	if single {
		p.requireOne(properties)
	} else {
		p.requireList(properties)
	}
	for _, property := range properties {
		for _, value := range p.values(property) {
			if object, ok := value.(map[string]any); ok && isReferenceProperty(property) && object["Statement"] == nil {
				p.readReference(property, object)
			} else if text, ok := p.text(property, value); ok {
				p.readPolicy(property, text)
			}
		}
	}
	if count := len(p.Policies) + len(p.PolicyNames); single && count > 1 && !p.faulty(properties...) {
		fix := "Use one resource for each policy"
		if p.Purpose == attach.Boundary {
			fix = "Give one, since a target has only one boundary"
		}
		p.report(refuse(p.given(properties...)[0], fix, "holds %d policies", count))
	}
}

func isReferenceProperty(property string) bool {
	return property == Reference || property == References
}

func (p *parser) readPolicy(property, text string) {
	n, fault := p.readIAMName(property, "policy", text)
	switch {
	case fault != nil:
		p.report(fault)
	case n.account == "aws" && isReferenceProperty(property):
		p.report(refuse(property, "Move it to PolicyArn", "holds %s, which is an AWS managed policy", Quote(text)))
	case n.account == "" && !isReferenceProperty(property):
		if p.first("name " + n.path + strings.ToLower(n.name)) {
			p.PolicyNames = append(p.PolicyNames, PolicyName{Property: property, Path: n.path, Name: n.name})
		}
	case n.account != "aws" && !p.onPrincipals():
		p.addReference(n)
	default:
		if n.account != "aws" {
			p.report(p.checkAccount(property, text, n.account))
		}
		p.addPolicy(attach.Policy("arn:" + n.partition + ":iam::" + n.account + ":policy" + n.path + n.name))
	}
}

// readReference reads a customer managed reference that is written {Name, Path}.
func (p *parser) readReference(property string, object map[string]any) {
	fields := []string{"Name", "Path"}
	for _, field := range slices.Sorted(maps.Keys(object)) {
		if !slices.Contains(fields, field) {
			p.report(refuse(property, offer(field, fields), "has a reference with the unknown key %s", Quote(field)))
		}
	}
	name, nameKnown := p.text(property, object["Name"])
	path, pathKnown := p.text(property, object["Path"])
	if !nameKnown {
		return
	}
	if name == "" {
		p.report(refuse(property, "Give each reference the policy's Name", "has a reference with no Name"))
		return
	}
	n, fault := p.readIAMName(property, "policy", name)
	path = withSlashes(path)
	switch fault = cmp.Or(fault, checkPath(property, "policy", path)); {
	case fault != nil:
		p.report(fault)
	case n.account == "aws":
		p.readPolicy(property, name)
	case path != "/" && n.path != "" && n.path != path:
		p.report(refuse(property, "Give the path once", "has a reference whose Name %s disagrees with its Path %s", Quote(name), Quote(path)))
	case pathKnown:
		n.path = cmp.Or(n.path, path)
		p.addReference(n)
	}
}

func (p *parser) addReference(n iamName) {
	// The partition is unknown only offline, where it is never sent anywhere.
	p.addPolicy(attach.Reference(cmp.Or(p.Account.Partition, "aws"), cmp.Or(n.path, "/"), n.name))
}

func (p *parser) addPolicy(policy attach.Policy) {
	if p.first(policy.Key()) {
		p.Policies = append(p.Policies, policy)
	}
}
