package offline

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/policylatch/policylatch/internal/cli/orgaccess"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// maxOrganisation is the size of the largest --org file, which holds some 400,000 assignments.
const maxOrganisation = 256 << 20

// Organisation is what policylatch access found, indexed. Its methods take a nil receiver, which knows nothing.
type Organisation struct {
	*orgaccess.Report
	// principals are by KIND/ID and KIND/NAME, and sets by ARN and name, all in lower case.
	principals map[string]attach.Assignee
	sets       map[string]*orgaccess.Set
	bySet      map[string][]orgaccess.Assignment
}

func readOrganisation(path string) (*Organisation, error) {
	file, err := os.Open(path) //nolint:gosec // The user names the file to read.
	if err != nil {
		return nil, fmt.Errorf("--org: %w; write the file with policylatch access --output json", err)
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxOrganisation+1))
	if len(data) > maxOrganisation {
		err = fmt.Errorf("it is over %d MB; narrow it with access --permission-set", maxOrganisation>>20)
	}
	o := &Organisation{principals: map[string]attach.Assignee{}, sets: map[string]*orgaccess.Set{}, bySet: map[string][]orgaccess.Assignment{}}
	if err == nil {
		o.Report, err = orgaccess.Decode(data)
	}
	if err != nil {
		return nil, fmt.Errorf("--org %s: %w", path, err)
	}
	for _, p := range o.Principals {
		if !p.Deleted {
			o.principals[p.Key()], o.principals[NameKey(p.Kind, p.Label())] = p.Assignee, p.Assignee
		}
	}
	for i, set := range o.PermissionSets {
		o.sets[strings.ToLower(set.Name)], o.sets[strings.ToLower(LastPart(set.ARN))] = &o.PermissionSets[i], &o.PermissionSets[i]
	}
	for _, a := range o.Assignments {
		o.bySet[a.SetARN] = append(o.bySet[a.SetARN], a)
	}
	return o, nil
}

// Principal finds a group or a user by its name or its id.
func (o *Organisation) Principal(kind attach.Kind, text string) (found attach.Assignee, known bool) {
	if o != nil {
		found, known = o.principals[NameKey(kind, text)]
	}
	return found, known
}

// Set finds a permission set by its name, its ARN or the id that ends its ARN. It is nil if there is none.
func (o *Organisation) Set(text string) *orgaccess.Set {
	if o == nil {
		return nil
	}
	return o.sets[strings.ToLower(LastPart(text))]
}

// AssignmentsOf lists those of a permission set, given as to Set.
func (o *Organisation) AssignmentsOf(text string) []orgaccess.Assignment {
	if set := o.Set(text); set != nil {
		return o.bySet[set.ARN]
	}
	return nil
}

// IsWhole reports whether the file has every set, group and assignment. It always has the whole tree.
func (o *Organisation) IsWhole() bool {
	return o != nil && !o.NarrowedBy.Narrows() && len(o.NotChecked) == 0
}

// AssigneesOf lists a rule's groups and users as it writes them: each has an id or a name.
func AssigneesOf(rule *props.RuleNames) (assignees []attach.Assignee) {
	for i, text := range slices.Concat(rule.Groups, rule.Users) {
		a := attach.Assignee{Kind: attach.Group, Name: text}
		if i >= len(rule.Groups) {
			a.Kind = attach.User
		}
		if props.IsAssigneeID(text) {
			a.ID, a.Name = text, ""
		}
		assignees = append(assignees, a)
	}
	return assignees
}
