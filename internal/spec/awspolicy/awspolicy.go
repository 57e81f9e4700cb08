// Package awspolicy knows the names and paths of widely used AWS managed policies,
// for the commands that cannot ask IAM. The function never uses it.
package awspolicy

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/agnivade/levenshtein"
)

// Policy is an AWS managed policy. Path has both its slashes.
type Policy struct{ Path, Name string }

// ARN spells the policy for a partition.
func (p Policy) ARN(partition string) string {
	return "arn:" + partition + ":iam::aws:policy" + p.Path + p.Name
}

// All lists the known policies, by name.
var All = sync.OnceValue(func() (all []Policy) {
	for path, names := range byPath {
		for name := range strings.FieldsSeq(names) {
			all = append(all, Policy{path, name})
		}
	}
	slices.SortFunc(all, func(a, b Policy) int { return strings.Compare(a.Name, b.Name) })
	return all
})

var byName = sync.OnceValue(func() map[string]Policy {
	index := map[string]Policy{}
	for _, policy := range All() {
		index[strings.ToLower(policy.Name)] = policy
	}
	return index
})

// Named finds a known policy, whatever the letter case.
func Named(name string) (Policy, bool) {
	policy, known := byName()[strings.ToLower(name)]
	return policy, known
}

// LooksLikeAWS reports whether a name begins as most of AWS's do.
func LooksLikeAWS(name string) bool {
	return strings.HasPrefix(name, "AWS") || strings.HasPrefix(name, "Amazon")
}

// IsDistinctive reports whether nobody would choose the name for a policy of their own, unless to copy AWS's.
func IsDistinctive(name string) bool {
	return LooksLikeAWS(name) || strings.Contains(name, "Access") || name == "SecurityAudit"
}

var (
	// version is the suffix with which AWS publishes a policy's successor.
	version = regexp.MustCompile(`(?i)[_-]?v\d+$`)
	// ofShortService is a well-formed name whose service has so few letters that changing one makes another service.
	ofShortService = regexp.MustCompile(`^(AWS|Amazon)?\w{1,3}(Full|ReadOnly)Access$`)
	// trimmings are the parts of a name that people misremember.
	trimmings = regexp.MustCompile(`^(aws|amazon)|(access|policy)$|[_-]`)
	stems     = sync.OnceValue(func() map[string]Policy {
		index := map[string]Policy{}
		for _, policy := range All() {
			index[stem(policy.Name)] = policy
		}
		return index
	})
)

func stem(name string) string { return trimmings.ReplaceAllString(strings.ToLower(name), "") }

// Nearest is the known policy that an unknown name is a likely misspelling of. If the name is not
// certain to be meant as AWS's, it may be a customer's own, and only a typing error counts.
func Nearest(name string, meantAsAWS bool) (nearest Policy, found bool) {
	if _, known := Named(version.ReplaceAllString(name, "")); known {
		return Policy{}, false
	}
	if _, known := Named(name); known {
		return Policy{}, false
	}
	if policy, same := stems()[stem(name)]; same && meantAsAWS {
		return policy, true
	}
	if ofShortService.MatchString(name) {
		return Policy{}, false
	}
	const shortName = 12 // In a shorter one, two letters make another word.
	reach, lower := 2, strings.ToLower(name)
	if !meantAsAWS || len(name) < shortName {
		reach = 1
	}
	for _, policy := range All() {
		if max(len(name)-len(policy.Name), len(policy.Name)-len(name)) > reach || !meantAsAWS && len(policy.Name) < shortName {
			continue
		}
		if distance := levenshtein.ComputeDistance(lower, strings.ToLower(policy.Name)); distance <= reach {
			nearest, found, reach = policy, true, distance-1
		}
	}
	return nearest, found
}
