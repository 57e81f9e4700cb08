package attach

import (
	"slices"
	"strings"
)

const arnFields = 6

// Patterns are ARN patterns in which "*" stands for any text.
type Patterns []string

// Match reports whether any pattern matches the ARN. As in IAM, the letter case
// of the name, which follows the last slash, does not count.
func (ps Patterns) Match(arn string) bool {
	return slices.ContainsFunc(ps, func(pattern string) bool { return match(pattern, arn) })
}

// match keeps each of the five fields before the resource to itself, as IAM
// does. A role's path may hold colons, and must not pass for another account.
func match(pattern, arn string) bool {
	patterns, values := strings.SplitN(pattern, ":", arnFields), strings.SplitN(arn, ":", arnFields)
	if len(patterns) < arnFields || len(values) < arnFields {
		return glob(pattern, arn)
	}
	return slices.EqualFunc(patterns, values, glob)
}

func glob(pattern, arn string) bool {
	nameStart := strings.LastIndexByte(arn, '/') + 1
	same := func(p, a int) bool {
		return pattern[p] == arn[a] || a >= nameStart && lower(pattern[p]) == lower(arn[a])
	}
	p, a, star, resume := 0, 0, -1, 0
	for a < len(arn) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			star, resume = p, a
			p++
		case p < len(pattern) && same(p, a):
			p++
			a++
		case star >= 0:
			resume++
			p, a = star+1, resume
		default:
			return false
		}
	}
	return strings.Trim(pattern[p:], "*") == ""
}

func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}
