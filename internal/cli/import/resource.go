package importcmd

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/inventory"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/props"
)

const tokenExport = "policylatch-service-token" //nolint:gosec // The name of an export, not a secret.

// The values of ServiceTimeout that the manual advises, in seconds.
const (
	principalTimeout = 900
	setTimeout       = 3600
)

// resource adopts one target's attachments or its boundary, or some assignments.
type resource struct {
	id        string
	targetARN string
	uses      []inventory.Use
	// rule is set in place of those two.
	rule *ruleNeeds

	Type       string     `json:"Type" yaml:"Type"`
	Properties properties `json:"Properties" yaml:"Properties"`
}

type properties struct {
	ServiceToken      map[string]string `json:"ServiceToken" yaml:"ServiceToken,flow"`
	ServiceTimeout    int               `json:"ServiceTimeout" yaml:"ServiceTimeout"`
	RoleName          quoted            `json:"RoleName,omitempty" yaml:"RoleName,omitempty"`
	UserName          quoted            `json:"UserName,omitempty" yaml:"UserName,omitempty"`
	GroupName         quoted            `json:"GroupName,omitempty" yaml:"GroupName,omitempty"`
	PermissionSetName quoted            `json:"PermissionSetName,omitempty" yaml:"PermissionSetName,omitempty"`
	PolicyArn         quoted            `json:"PolicyArn,omitempty" yaml:"PolicyArn,omitempty"`
	PolicyArns        []quoted          `json:"PolicyArns,omitempty" yaml:"PolicyArns,omitempty"`
	Reference         *reference        `json:"CustomerManagedPolicyReference,omitempty" yaml:"CustomerManagedPolicyReference,omitempty"`
	References        []reference       `json:"CustomerManagedPolicyReferences,omitempty" yaml:"CustomerManagedPolicyReferences,omitempty"`
	PermissionSets    []quoted          `json:"PermissionSets,omitempty" yaml:"PermissionSets,omitempty"`
	Groups            []quoted          `json:"Groups,omitempty" yaml:"Groups,omitempty"`
	Users             []quoted          `json:"Users,omitempty" yaml:"Users,omitempty"`
	Accounts          []quoted          `json:"Accounts,omitempty" yaml:"Accounts,omitempty"`
	Units             []quoted          `json:"OrganizationalUnits,omitempty" yaml:"OrganizationalUnits,omitempty"`
	ExceptAccounts    []quoted          `json:"ExceptAccounts,omitempty" yaml:"ExceptAccounts,omitempty"`
	ExceptUnits       []quoted          `json:"ExceptOrganizationalUnits,omitempty" yaml:"ExceptOrganizationalUnits,omitempty"`
	IfAlreadyAttached string            `json:"IfAlreadyAttached" yaml:"IfAlreadyAttached"`
}

// reference is a permission set's customer managed policy.
type reference struct {
	Name quoted `yaml:"Name"`
	Path quoted `yaml:"Path"`
}

// resourcesFor adopts the uses: one resource for the attachments, and one for a boundary.
func resourcesFor(e inventory.Entity, uses []inventory.Use) []resource {
	attachments, boundary := newResource(e, "Policies"), newResource(e, "Boundary")
	boundary.Type = props.BoundaryType
	for _, use := range uses {
		r, ref := &attachments, reference{Name: quoted(use.Policy.Name()), Path: quoted(use.Policy.Path())}
		switch {
		case use.Boundary && use.Policy.IsReference():
			r, boundary.Properties.Reference = &boundary, &ref
		case use.Boundary:
			r, boundary.Properties.PolicyArn = &boundary, quoted(use.Policy)
		case use.Policy.IsReference():
			r.Properties.References = append(r.Properties.References, ref)
		default:
			r.Properties.PolicyArns = append(r.Properties.PolicyArns, quoted(use.Policy))
		}
		r.uses = append(r.uses, use)
	}
	return slices.DeleteFunc([]resource{attachments, boundary}, func(r resource) bool { return len(r.uses) == 0 })
}

func common(timeout int) properties {
	return properties{ServiceToken: map[string]string{"Fn::ImportValue": tokenExport}, ServiceTimeout: timeout, IfAlreadyAttached: string(attach.Adopt)}
}

func newResource(e inventory.Entity, suffix string) resource {
	r := resource{id: logicalID(e.String(), suffix, e.String()), targetARN: e.ARN, Properties: common(principalTimeout)}
	switch name := quoted(e.Name); e.Target.Kind {
	case attach.Role:
		r.Type, r.Properties.RoleName = props.RoleType, name
	case attach.User:
		r.Type, r.Properties.UserName = props.UserType, name
	case attach.Group:
		r.Type, r.Properties.GroupName = props.GroupType, name
	case attach.PermissionSet:
		r.Type, r.Properties.PermissionSetName, r.Properties.ServiceTimeout = props.PermissionSetType, name, setTimeout
	}
	return r
}

var word = regexp.MustCompile(`[A-Za-z0-9]+`)

// logicalID is the same in every import of the same thing. The hash of its identity
// keeps "app-1" and "app_1" apart.
func logicalID(name, suffix, identity string) string {
	var id strings.Builder
	for _, w := range word.FindAllString(name, -1) {
		id.WriteString(strings.ToUpper(w[:1]) + w[1:])
	}
	hash := sha256.Sum256([]byte(identity))
	return fmt.Sprintf("%s%s%X", &id, suffix, hash[:4])
}

// spellable reports whether the policy's ARN reaches the function as it is
// written. A path may hold any printable text, but CloudFormation expands
// "{{resolve:", and the function refuses "${" and splits a list at ",arn:".
func spellable(e inventory.Entity, use inventory.Use) bool {
	written := string(use.Policy)
	if use.Policy.IsReference() {
		written = strings.Replace(written, "::*:", "::000000000000:", 1)
	}
	resourceType, values := props.RoleType, map[string]any{props.RoleName: "name", props.PolicyArn: written}
	if e.Target.Kind == attach.PermissionSet {
		resourceType, values = props.PermissionSetType, map[string]any{props.PermissionSetArn: e.ARN, props.PolicyArn: written}
	}
	declared, err := props.Parse(resourceType, values, attach.Account{Partition: strings.Split(e.ARN, ":")[1]})
	return err == nil && len(declared.Policies) == 1 && declared.Policies[0] == use.Policy && !strings.Contains(written, "{{resolve:")
}
