package props

import (
	"regexp"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/core/attach"
)

var (
	permissionSetARN = regexp.MustCompile(`^arn:(aws[a-z-]{0,20}):sso:::permissionSet/(?:sso)?ins-[A-Za-z0-9.-]{1,32}/ps-[A-Za-z0-9.-]{1,32}$`)
	instanceARN      = regexp.MustCompile(`^arn:(aws[a-z-]{0,20}):sso:::instance/(?:sso)?ins-[A-Za-z0-9.-]{1,32}$`)
)

var principalKinds = map[string]attach.Kind{
	RoleName: attach.Role, UserName: attach.User, GroupName: attach.Group,
	Roles: attach.Role, Users: attach.User, Groups: attach.Group,
}

func (p *parser) readTargets() {
	if p.Type == PolicyType {
		p.requireList(p.schema.Targets)
		for _, property := range p.schema.Targets {
			for _, text := range p.texts(property) {
				p.addPrincipal(property, text)
			}
		}
		return
	}
	choices := slices.DeleteFunc(slices.Clone(p.schema.Targets), func(property string) bool { return property == InstanceArn })
	p.TargetProperty = p.requireOne(choices)
	if text, ok := p.one(InstanceArn); ok {
		p.readInstance(InstanceArn, text)
	}
	if text, ok := p.one(p.TargetProperty); ok && p.OnPermissionSet() {
		var target attach.Target
		if p.PermissionSetName, target = p.permissionSet(p.TargetProperty, text); target.Name != "" {
			p.Targets = []attach.Target{target}
		}
	} else if ok {
		p.addPrincipal(p.TargetProperty, text)
	}
}

// onPrincipals reports whether the targets are known to be IAM's.
func (p *parser) onPrincipals() bool {
	return !slices.Contains(p.schema.Targets, PermissionSetArn) || principalKinds[p.TargetProperty] != ""
}

func (p *parser) addPrincipal(property, text string) {
	kind := principalKinds[property]
	n, fault := p.readIAMName(property, string(kind), text)
	if fault == nil {
		fault = p.checkAccount(property, text, n.account)
	}
	p.report(fault)
	if target := (attach.Target{Kind: kind, Name: n.name}); fault == nil && p.first(target.Key()) {
		p.Targets = append(p.Targets, target)
	}
}

func (p *parser) readInstance(property, text string) {
	parts := instanceARN.FindStringSubmatch(text)
	switch {
	case parts == nil:
		p.report(refuse(property, "Write it as arn:PARTITION:sso:::instance/ssoins-ID, or leave it out",
			"holds %s, which is not the ARN of an Identity Center instance", Quote(text)))
	case p.InstanceARN != "" && p.InstanceARN != text:
		p.report(refuse(InstanceArn, "Leave it out: the permission set's ARN names its instance",
			"holds %s, but the permission set belongs to %s", Quote(p.InstanceARN), Quote(text)))
	default:
		p.report(p.checkPartition(property, text, parts[1]))
		p.InstanceARN = text
	}
}

// permissionSet reads a set's name or its ARN, and returns one of the two unless there is a fault.
func (p *parser) permissionSet(property, text string) (name string, target attach.Target) {
	if !isARN(text) {
		p.report(checkName(property, "permission set", text, maxPermissionSetName))
		return text, target
	}
	// A Ref to AWS::SSO::PermissionSet joins the set's ARN and its instance's with a bar.
	if set, instance, joined := strings.Cut(text, "|"); joined {
		if instanceARN.MatchString(set) {
			set, instance = instance, set
		}
		p.readInstance(property, instance)
		text = set
	}
	if !permissionSetARN.MatchString(text) {
		p.report(refuse(property, "Give the set's name, or arn:PARTITION:sso:::permissionSet/ssoins-ID/ps-ID",
			"holds %s, which is not the ARN of a permission set", Quote(text)))
		return "", target
	}
	target = attach.Target{Kind: attach.PermissionSet, Name: text}
	p.report(p.checkPartition(property, text, strings.Split(text, ":")[1]))
	p.readInstance(property, target.InstanceARN())
	return "", target
}
