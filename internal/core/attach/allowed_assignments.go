package attach

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// An assignee's name may hold colons, so an entry is split at its first and its last.
var allowedEntry = regexp.MustCompile(`^([\w+=.@*-]+):((?:group|user)/.+):(\*|[0-9]{12}|r-[0-9a-z]{4,32}|ou-[0-9a-z]{4,32}-[0-9a-z]{8,32})$`)

// AllowedAssignments is the assignments that an install may make. IAM cannot limit
// who is assigned, so this list is all that does. An empty one allows nothing.
type AllowedAssignments []AllowedAssignment

// AllowedAssignment is one entry of the list.
type AllowedAssignment struct {
	// Set and Assignee are patterns for names. Place is an account's id, a unit's id or "*".
	Set, Assignee, Place string
}

// Allows reports whether one entry covers the whole assignment. Its places are the
// account's id, and those of the units above it.
func (list AllowedAssignments) Allows(setName string, assignee Assignee, places []string) bool {
	// An assignee that no longer exists has no name, and only "*" matches that.
	name := string(assignee.Kind) + "/" + assignee.Name
	return slices.ContainsFunc(list, func(entry AllowedAssignment) bool {
		return (entry.Place == "*" || slices.Contains(places, entry.Place)) && matchName(entry.Set, setName) && matchName(entry.Assignee, name)
	})
}

// NamesUnits reports whether what the list covers depends on the organisation's tree.
func (list AllowedAssignments) NamesUnits() bool {
	return slices.ContainsFunc(list, func(entry AllowedAssignment) bool {
		return strings.HasPrefix(entry.Place, "ou-") || strings.HasPrefix(entry.Place, "r-")
	})
}

func parseAllowedAssignments(value string) (list AllowedAssignments, err error) {
	if strings.TrimSpace(value) == "*" {
		return AllowedAssignments{{"*", "group/*", "*"}, {"*", "user/*", "*"}}, nil
	}
	for item := range strings.SplitSeq(value, ",") {
		item = strings.TrimSpace(item)
		switch parts := allowedEntry.FindStringSubmatch(item); {
		case item == "" || strings.EqualFold(item, "none"):
		case parts == nil:
			return nil, fmt.Errorf(`%q is not of the form SET:PRINCIPAL:PLACE, such as ReadOnly:group/dev-*:ou-abcd-11111111; `+
				`PRINCIPAL begins with group/ or user/, and PLACE is an account's id, a unit's id or "*"; `+
				`give such entries separated by commas, "none", or "*" alone`, item)
		default:
			list = append(list, AllowedAssignment{Set: parts[1], Assignee: parts[2], Place: parts[3]})
		}
	}
	return list, nil
}
