package offline

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/native"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// Environment is the account that templates were written for. An empty field is not known.
type Environment struct {
	Partition, Account, Region string
	// Instance is the id of the Identity Center instance.
	Instance string
}

var (
	partitionInARN = regexp.MustCompile(`arn:(aws[a-z-]*):(?:iam|sso|lambda):`)
	accountInARN   = regexp.MustCompile(`:(?:iam:|lambda:[^:]+):(\d{12}):`)
	instanceInARN  = regexp.MustCompile(`:sso:::(?:instance|permissionSet)/((?:sso)?ins-[A-Za-z0-9.-]+)`)
)

// read fills each empty field that an ARN tells.
func (h *Environment) read(arn string) {
	for pattern, value := range map[*regexp.Regexp]*string{partitionInARN: &h.Partition, accountInARN: &h.Account, instanceInARN: &h.Instance} {
		if *value != "" {
			continue
		}
		if match := pattern.FindStringSubmatch(arn); match != nil {
			*value = match[1]
		}
	}
}

// Or fills the empty fields from another.
func (h Environment) Or(other Environment) Environment {
	return Environment{cmp.Or(h.Partition, other.Partition), cmp.Or(h.Account, other.Account), cmp.Or(h.Region, other.Region), cmp.Or(h.Instance, other.Instance)}
}

// EnvironmentOf is the account of stacks that share one. What the CDK fixed comes first,
// then what was given, and then what the allow-lists and the templates' ARNs suggest.
func EnvironmentOf(stacks []*Stack, provider Install) (h Environment) {
	for _, s := range stacks {
		h.Account = cmp.Or(h.Account, s.Account)
	}
	h = h.Or(provider.Env)
	for _, s := range stacks {
		h.Region = cmp.Or(h.Region, s.Region)
	}
	h = h.Or(provider.guess())
	for _, s := range stacks {
		h = h.Or(guessEnvironment(s.Template, s.Parameters))
	}
	return h.WithDefaults()
}

// Place is a simulated account, and the stacks that go to it.
type Place struct {
	// Label is empty for the usual account, and else as in "account 111122223333" or "stage Prod".
	Label  string
	Stacks []*Stack
}

// Account is empty unless the CDK fixed it.
func (p *Place) Account() (id string) {
	for _, s := range p.Stacks {
		id = cmp.Or(id, s.Account)
	}
	return id
}

// PlacesOf sorts stacks into accounts, in the order of their first stacks, and returns each stack's label too.
// A stack without an account goes to the one that was given, or to the only one that any stack names.
func PlacesOf(stacks []*Stack, usual string) (places []*Place, labels map[*Stack]string) {
	named := map[string]bool{}
	for _, s := range stacks {
		if s.Account != "" {
			named[s.Account] = true
		}
	}
	labels = map[*Stack]string{}
	byLabel := map[string]*Place{}
	for _, s := range stacks {
		label := s.Group
		if s.Account != "" && s.Account != usual && (usual != "" || len(named) > 1) {
			label = "account " + s.Account
		}
		if byLabel[label] == nil {
			byLabel[label] = &Place{Label: label}
			places = append(places, byLabel[label])
		}
		labels[s], byLabel[label].Stacks = label, append(byLabel[label].Stacks, s)
	}
	return places, labels
}

// UsualPlace is where changes by hand are made: the usual account, or else the first.
func UsualPlace(places []*Place) string {
	if len(places) == 0 || slices.ContainsFunc(places, func(p *Place) bool { return p.Label == "" }) {
		return ""
	}
	return places[0].Label
}

// NameIn is a stack's name in the simulator, which tells those in other regions apart.
func (s *Stack) NameIn(h Environment) string {
	if s.Region == "" || s.Region == h.Region {
		return s.Name
	}
	return stacksim.InRegion(s.Name, s.Region)
}

// guessEnvironment takes each field from the first ARN that tells it: in the properties
// that name a target or a policy, with their parameters and mappings.
func guessEnvironment(template *cfntemplate.Template, parameters map[string]string) (h Environment) {
	evaluator := &cfntemplate.Evaluator{Template: template, Parameters: parameters}
	for _, r := range template.Resources {
		for _, property := range propertiesWithARNs(r.Type) {
			value, _ := evaluator.Value(r.Properties.Get(property)) // The caller meets the error later.
			for _, item := range append(Items(value), value) {
				if unknown, ok := item.(cfntemplate.Unknown); ok {
					item = unknown.Expression
				}
				h.read(Text(item))
			}
		}
	}
	return h
}

func propertiesWithARNs(resourceType string) []string {
	schema, ours := props.TypeNamed(resourceType)
	switch {
	case !ours:
		return slices.Concat([]string{props.InstanceArn}, native.Of(resourceType).Own())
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

// WithDefaults fills in the account, the region and the partition. A region decides the partition.
func (h Environment) WithDefaults() Environment {
	h.Account = cmp.Or(h.Account, "123456789012")
	for _, family := range regionFamilies {
		inRegion := h.Region != "" && strings.HasPrefix(h.Region, family.prefix)
		if inRegion || h.Region == "" && (h.Partition == family.partition || family.prefix == "") {
			h.Partition, h.Region = family.partition, cmp.Or(h.Region, family.example)
			break
		}
	}
	return h
}
