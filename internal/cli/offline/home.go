package offline

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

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

// guessHome takes each field from the first ARN that tells it: in the properties
// that name a target or a policy, with their parameters and mappings.
func guessHome(template *cfntemplate.Template, parameters map[string]string) (h home) {
	read := func(text string) {
		for pattern, value := range map[*regexp.Regexp]*string{partitionInARN: &h.partition, accountInARN: &h.account, instanceInARN: &h.instance} {
			if match := pattern.FindStringSubmatch(text); match != nil && *value == "" {
				*value = match[1]
			}
		}
	}
	evaluator := &cfntemplate.Evaluator{Template: template, Parameters: parameters}
	for _, r := range template.Resources {
		for _, property := range homeProperties(r.Type) {
			value, _ := evaluator.Value(r.Properties.Get(property)) // The caller meets the error later.
			for _, item := range append(items(value), value) {
				if unknown, ok := item.(cfntemplate.Unknown); ok {
					item = unknown.Expression
				}
				read(text(item))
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
