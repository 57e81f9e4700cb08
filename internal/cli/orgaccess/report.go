// Package orgaccess reads who has which permission set in which account of an
// organisation, and folds the answer into few lines. It only reads.
package orgaccess

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/org"
)

// Format is the version of a report's JSON.
const Format = 1

// Report is an organisation's access at one time. Its JSON is what access --output json writes, and --org reads.
type Report struct {
	Format        int    `json:"format"`
	Instance      string `json:"instance"`
	IdentityStore string `json:"identityStore"`
	// NarrowedBy limits the sets, the principals and the assignments, but never the tree.
	NarrowedBy   Query    `json:"narrowedBy,omitzero"`
	Organization org.Tree `json:"organization"`
	// PermissionSets and Principals are those that the assignments name, and the
	// users in their groups. A report that is not narrowed has every set and group.
	PermissionSets []Set        `json:"permissionSets"`
	Principals     []Principal  `json:"principals"`
	Assignments    []Assignment `json:"assignments"`
	// Unused are the values of Query.Policies that name a policy which exists, and which none of the sets has.
	Unused []string `json:"unused,omitempty"`
	// NotChecked is only filled by Decode. Read returns its gaps beside the report.
	NotChecked []string `json:"notChecked,omitempty"`
}

// Set is a permission set.
type Set struct {
	Name     string          `json:"name"`
	ARN      string          `json:"arn"`
	Policies []attach.Policy `json:"policies"`
	Boundary attach.Policy   `json:"boundary,omitempty"`
	// InlinePolicy is the document, as AWS gave it.
	InlinePolicy string `json:"inlinePolicy,omitempty"`
	// Outdated are the accounts whose role has an earlier version of the set, and so may grant something else.
	Outdated []string `json:"outdatedAccounts,omitempty"`
}

// Principal is a user or a group of the identity store. It has no name if it is deleted, or could not be read.
type Principal struct {
	attach.Assignee
	Deleted bool `json:"deleted,omitempty"`
	// Members are the ids of a group's users. They are nil if they were not read, and
	// without Query.Members they are only those of Query.Users.
	Members []string `json:"members,omitzero"`
}

// Assignment gives one principal one set in one account.
type Assignment struct {
	Principal   attach.Assignee `json:"principal"`
	Deleted     bool            `json:"principalDeleted,omitempty"`
	Set         string          `json:"permissionSet"`
	SetARN      string          `json:"permissionSetArn"`
	Account     string          `json:"account"`
	AccountName string          `json:"accountName,omitempty"`
	State       State           `json:"state"`
	Claims      []attach.Owner  `json:"claims"`
}

// State says whether a resource claims an assignment.
type State string

// The states.
const (
	Claimed   State = "claimed"
	Unclaimed State = "unclaimed"
	// Unknown is the state of an assignment whose claims could not be read.
	Unknown State = "unknown"
)

// PrincipalsByID indexes the principals.
func (r *Report) PrincipalsByID() map[string]Principal {
	byID := make(map[string]Principal, len(r.Principals))
	for _, p := range r.Principals {
		byID[p.ID] = p
	}
	return byID
}

// Decode reads a report's JSON, which must be UTF-8.
func Decode(data []byte) (*Report, error) {
	const remedy = "write it with policylatch access --output json"
	r := &Report{}
	switch err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), r); {
	case r.Format > Format:
		return nil, fmt.Errorf("it has format %d, from a newer policylatch; upgrade this one", r.Format)
	case err != nil:
		return nil, fmt.Errorf("it is not a report of an organisation's access (%w); %s", err, remedy)
	case r.Format != Format:
		return nil, errors.New("it is not a report of an organisation's access; " + remedy)
	case len(r.Organization.Units) == 0:
		return nil, errors.New("the organisation could not be read when it was written; " + remedy + " as a user who may list the organisation")
	}
	return r, nil
}
