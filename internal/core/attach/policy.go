package attach

import (
	"slices"
	"strings"
)

// Policy is a managed policy's ARN. A permission set's customer managed
// reference names no account, so it is spelled with "*" for one:
// arn:PARTITION:iam::*:policy/PATH/NAME.
type Policy string

// Reference is the customer managed reference with this path and name. The
// path begins and ends with a slash.
func Reference(partition, path, name string) Policy {
	return Policy("arn:" + partition + ":iam::*:policy" + path + name)
}

// IsReference tells a customer managed reference from a policy's real ARN.
func (p Policy) IsReference() bool { return strings.Contains(string(p), ":iam::*:policy/") }

// Name is the policy's name, without its path.
func (p Policy) Name() string { return string(p[strings.LastIndexByte(string(p), '/')+1:]) }

// Path is the policy's path, with both its slashes.
func (p Policy) Path() string {
	first := strings.IndexByte(string(p), '/')
	if first < 0 {
		return "/"
	}
	return string(p[first : strings.LastIndexByte(string(p), '/')+1])
}

// Key is equal for two policies exactly when IAM takes them for the same one:
// the name's letter case does not count, the path's does.
func (p Policy) Key() string {
	name := p.Name()
	return string(p[:len(p)-len(name)]) + strings.ToLower(name)
}

// Is reports whether both name the same policy.
func (p Policy) Is(other Policy) bool {
	name := len(p) - len(p.Name())
	return len(p) == len(other) && p[:name] == other[:name] && strings.EqualFold(string(p[name:]), string(other[name:]))
}

// In reports whether the list names the policy.
func (p Policy) In(list []Policy) bool { return slices.ContainsFunc(list, p.Is) }
