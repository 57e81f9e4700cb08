package props

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/policylatch/policylatch/internal/core/attach"
)

func (p *parser) readOptions() {
	p.IfAlreadyAttached = attach.IfAlreadyAttached(
		p.choice(IfAlreadyAttached, string(attach.Keep), string(attach.Adopt), string(attach.Fail)))
	p.MaxRemovals = p.number(MaxRemovals, DefaultMaxRemovals, HighestMaxRemovals)
	p.SettleSeconds = p.number(SettleSeconds, 0, MaxSettleSeconds)
	p.AutoRepair = p.choice(AutoRepair, "false", "true") == "true"
	p.DeleteInline = p.choice(DeleteInlinePolicies, "false", "true") == "true"
	if p.choice(Exclusive, "false", "true") == "true" {
		p.Exclusive = attach.OtherPolicies
		switch p.Type {
		case PolicyType:
			p.Exclusive = attach.OtherPrincipals
		case AssignmentType:
			p.Exclusive = attach.OtherAssignments
		}
	}
}

// readPermissionSetOptions needs the target, since a boundary's may be of either service.
func (p *parser) readPermissionSetOptions() {
	if !p.onPrincipals() {
		p.Provision = p.choice(Provision, "true", "false") == "true"
		return
	}
	for _, property := range p.given(InstanceArn, Reference, Provision) {
		if p.onlyUnknown(property) {
			p.Incomplete = true
			continue
		}
		p.report(refuse(property, "Remove it", "applies only to a permission set, and this resource has %s", p.TargetProperty))
	}
}

// choice is the one that the property names in any letter case. The first is the default.
func (p *parser) choice(property string, choices ...string) string {
	text, ok := p.one(property)
	if !ok {
		return choices[0]
	}
	for _, choice := range choices {
		if strings.EqualFold(text, choice) {
			return choice
		}
	}
	p.report(refuse(property, "Use "+either(choices), "cannot be %s", Quote(text)))
	return choices[0]
}

func (p *parser) number(property string, byDefault, highest int) int {
	text, ok := p.one(property)
	if !ok {
		return byDefault
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 || n > highest {
		p.report(refuse(property, fmt.Sprintf("Use a whole number from 0 to %d", highest), "cannot be %s", Quote(text)))
	}
	return n
}
