package offline

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// home is the account that templates were written for. An empty field is not known.
type home struct {
	partition, account, region string
	// instance is the id of the Identity Center instance.
	instance string
}

var (
	partitionInARN = regexp.MustCompile(`arn:(aws[a-z-]*):(?:iam|sso|lambda):`)
	accountInARN   = regexp.MustCompile(`:(?:iam:|lambda:[^:]+):(\d{12}):`)
	instanceInARN  = regexp.MustCompile(`:sso:::(?:instance|permissionSet)/((?:sso)?ins-[A-Za-z0-9.-]+)`)
)

// read fills each empty field that an ARN tells.
func (h *home) read(arn string) {
	for pattern, value := range map[*regexp.Regexp]*string{partitionInARN: &h.partition, accountInARN: &h.account, instanceInARN: &h.instance} {
		if *value != "" {
			continue
		}
		if match := pattern.FindStringSubmatch(arn); match != nil {
			*value = match[1]
		}
	}
}

// or fills the empty fields from another.
func (h home) or(other home) home {
	return home{cmp.Or(h.partition, other.partition), cmp.Or(h.account, other.account), cmp.Or(h.region, other.region), cmp.Or(h.instance, other.instance)}
}

// homeOf is the account of stacks that share one. What the CDK fixed comes first,
// then what was given, and then what the allow-lists and the templates' ARNs suggest.
func homeOf(stacks []*stack, provider install) (h home) {
	for _, s := range stacks {
		h.account = cmp.Or(h.account, s.Account)
	}
	h = h.or(provider.home)
	for _, s := range stacks {
		h.region = cmp.Or(h.region, s.Region)
	}
	h = h.or(provider.guess())
	for _, s := range stacks {
		h = h.or(guessHome(s.Template, s.Parameters))
	}
	return h.withDefaults()
}

// place is a simulated account, and the stacks that go to it.
type place struct {
	// label is empty for the usual account, and else as in "account 111122223333" or "stage Prod".
	label  string
	stacks []*stack
}

// account is empty unless the CDK fixed it.
func (p *place) account() (id string) {
	for _, s := range p.stacks {
		id = cmp.Or(id, s.Account)
	}
	return id
}

// placesOf sorts stacks into accounts, in the order of their first stacks, and returns each stack's label too.
// A stack without an account goes to the one that was given, or to the only one that any stack names.
func placesOf(stacks []*stack, usual string) (places []*place, labels map[*stack]string) {
	named := map[string]bool{}
	for _, s := range stacks {
		if s.Account != "" {
			named[s.Account] = true
		}
	}
	labels = map[*stack]string{}
	byLabel := map[string]*place{}
	for _, s := range stacks {
		label := s.Group
		if s.Account != "" && s.Account != usual && (usual != "" || len(named) > 1) {
			label = "account " + s.Account
		}
		if byLabel[label] == nil {
			byLabel[label] = &place{label: label}
			places = append(places, byLabel[label])
		}
		labels[s], byLabel[label].stacks = label, append(byLabel[label].stacks, s)
	}
	return places, labels
}

// usualPlace is where changes by hand are made: the usual account, or else the first.
func usualPlace(places []*place) string {
	if len(places) == 0 || slices.ContainsFunc(places, func(p *place) bool { return p.label == "" }) {
		return ""
	}
	return places[0].label
}

// nameIn is a stack's name in the simulator, which tells those in other regions apart.
func (s *stack) nameIn(h home) string {
	if s.Region == "" || s.Region == h.region {
		return s.Name
	}
	return stacksim.InRegion(s.Name, s.Region)
}

// guessHome takes each field from the first ARN that tells it: in the properties
// that name a target or a policy, with their parameters and mappings.
func guessHome(template *cfntemplate.Template, parameters map[string]string) (h home) {
	evaluator := &cfntemplate.Evaluator{Template: template, Parameters: parameters}
	for _, r := range template.Resources {
		for _, property := range homeProperties(r.Type) {
			value, _ := evaluator.Value(r.Properties.Get(property)) // The caller meets the error later.
			for _, item := range append(items(value), value) {
				if unknown, ok := item.(cfntemplate.Unknown); ok {
					item = unknown.Expression
				}
				h.read(text(item))
			}
		}
	}
	return h
}

func homeProperties(resourceType string) []string {
	schema, ours := props.TypeNamed(resourceType)
	switch {
	case !ours:
		return []string{props.InstanceArn, "ManagedPolicyArns", "ManagedPolicies", "PermissionsBoundary"}
	case resourceType == props.PermissionSetType: // Its references may be ARNs from any account.
		return slices.Concat([]string{"ServiceToken"}, schema.Targets)
	}
	return slices.Concat([]string{"ServiceToken"}, schema.Targets, schema.Policies)
}

// regionFamilies give a partition's regions by their common beginning, and one of them.
var regionFamilies = []struct{ partition, prefix, example string }{
	{"aws-cn", "cn-", "cn-north-1"},
	{"aws-us-gov", "us-gov-", "us-gov-west-1"},
	{"aws-eusc", "eusc-", "eusc-de-east-1"},
	{"aws-iso", "us-iso-", "us-iso-east-1"},
	{"aws-iso-b", "us-isob-", "us-isob-east-1"},
	{"aws-iso-e", "eu-isoe-", "eu-isoe-west-1"},
	{"aws-iso-f", "us-isof-", "us-isof-south-1"},
	{"aws", "", "us-east-1"},
}

// withDefaults fills in the account, the region and the partition. A region decides the partition.
func (h home) withDefaults() home {
	h.account = cmp.Or(h.account, "123456789012")
	for _, family := range regionFamilies {
		inRegion := h.region != "" && strings.HasPrefix(h.region, family.prefix)
		if inRegion || h.region == "" && (h.partition == family.partition || family.prefix == "") {
			h.partition, h.region = family.partition, cmp.Or(h.region, family.example)
			break
		}
	}
	return h
}
