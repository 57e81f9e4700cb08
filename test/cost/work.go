package cost

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/world"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// Work is one stack's resources.
type Work struct {
	Stack     string
	Kind      awssim.Kind
	Resources []Resource
	Rules     []Rule
	// AutoRepair is set on all its resources.
	AutoRepair bool
}

// Resource puts each of its policies on each of its targets, given by name or,
// for permission sets, by ARN. It has one target or one policy.
type Resource struct {
	Targets, Policies []string
	// Delay holds its event back.
	Delay time.Duration
}

// Attachments returns the sorted policies that the work puts on each target.
func (w Work) Attachments() map[string][]string {
	attachments := map[string][]string{}
	for _, r := range w.Resources {
		for _, target := range r.Targets {
			attachments[target] = append(attachments[target], r.Policies...)
			slices.Sort(attachments[target])
		}
	}
	return attachments
}

// OneEach splits the work into one resource for each attachment.
func (w Work) OneEach() Work {
	split := Work{Stack: w.Stack, Kind: w.Kind}
	for _, r := range w.Resources {
		for _, target := range r.Targets {
			for _, policy := range r.Policies {
				split.Resources = append(split.Resources, Resource{Targets: []string{target}, Policies: []string{policy}})
			}
		}
	}
	return split
}

func logicalID(index int) string { return fmt.Sprintf("Attachment%04d", index) }

func (w Work) template() string {
	type object = map[string]any
	resources := object{}
	for i, r := range w.Resources {
		kind, properties := props.RoleType, object{"RoleName": r.Targets[0], "PolicyArns": r.Policies}
		switch {
		case w.Kind == awssim.PermissionSetKind:
			kind, properties = props.PermissionSetType, object{"PermissionSetArn": r.Targets[0], "PolicyArns": r.Policies}
		case len(r.Targets) > 1:
			kind, properties = props.PolicyType, object{"Roles": r.Targets, "PolicyArn": r.Policies[0]}
		}
		properties["ServiceToken"] = object{"Fn::ImportValue": world.TokenExport}
		if w.AutoRepair {
			properties["AutoRepair"] = true
		}
		resources[logicalID(i)] = object{"Type": kind, "Properties": properties}
	}
	for i, r := range w.Rules {
		resources[fmt.Sprint("Rule", i)] = object{"Type": props.AssignmentType, "Properties": object{
			"ServiceToken": object{"Fn::ImportValue": world.TokenExport}, "PermissionSets": r.Sets, "Groups": r.Groups, "OrganizationalUnits": r.Unit,
		}}
	}
	text, _ := json.Marshal(object{"Resources": resources}) // only strings, lists and maps
	return string(text)
}

// Roles makes roles, and returns the work of putting the same policies on each, one resource for a role.
func (r *Rig) Roles(stack string, roles, policies int) (Work, error) {
	work := Work{Stack: stack, Kind: awssim.Role}
	var arns []string
	for i := range policies {
		policy, err := r.Cloud.IAM.CreatePolicy(awssim.Policy{Name: fmt.Sprintf("%s-%03d", stack, i)})
		if err != nil {
			return work, err
		}
		arns = append(arns, policy.ARN)
	}
	for i := range roles {
		role, err := r.Cloud.IAM.Create(awssim.Principal{Kind: awssim.Role, Name: fmt.Sprintf("%s-%04d", stack, i), Quota: max(policies, 10)})
		if err != nil {
			return work, err
		}
		work.Resources = append(work.Resources, Resource{Targets: []string{role.Name}, Policies: arns})
	}
	return work, nil
}

const memberAccount = "111111111111"

var awsPolicies = strings.Fields(`
ReadOnlyAccess SecurityAudit IAMReadOnlyAccess IAMUserChangePassword AmazonS3ReadOnlyAccess
AmazonEC2ReadOnlyAccess AmazonDynamoDBReadOnlyAccess AmazonSQSReadOnlyAccess AmazonSNSReadOnlyAccess
AmazonRDSReadOnlyAccess AmazonVPCReadOnlyAccess AmazonRoute53ReadOnlyAccess AmazonSSMReadOnlyAccess
AmazonAthenaFullAccess CloudWatchReadOnlyAccess CloudWatchLogsReadOnlyAccess AWSLambda_ReadOnlyAccess
AWSCloudFormationReadOnlyAccess AWSSupportAccess AWSBillingReadOnlyAccess`)

// PermissionSets is Roles for permission sets, each assigned in one account, and up to 20 AWS managed policies.
func (r *Rig) PermissionSets(stack string, sets, policies int) (Work, error) {
	work := Work{Stack: stack, Kind: awssim.PermissionSetKind}
	var arns []string
	for _, name := range awsPolicies[:policies] {
		arns = append(arns, "arn:aws:iam::aws:policy/"+name)
	}
	for i := range sets {
		set, err := r.Cloud.SSO.CreatePermissionSet(fmt.Sprintf("%s-%04d", stack, i))
		if err == nil {
			err = r.Cloud.SSO.Assign(set, memberAccount)
		}
		if err != nil {
			return work, err
		}
		work.Resources = append(work.Resources, Resource{Targets: []string{set}, Policies: arns})
	}
	return work, nil
}

// check compares the simulator's true state with the work's, or with nothing attached.
func (r *Rig) check(work Work, attached bool) error {
	if len(work.Rules) > 0 {
		want := r.Assignments(work)
		if !attached {
			want = nil
		}
		if got := r.Cloud.SSO.Assignments(); len(got) != len(want) || slices.ContainsFunc(want, func(a awssim.Assignment) bool { return !r.Cloud.SSO.Assigned(a) }) {
			return fmt.Errorf("the %d assignments are not the %d of the work", len(got), len(want))
		}
	}
	for target, want := range work.Attachments() {
		if !attached {
			want = nil
		}
		places := map[string][]string{target: r.Cloud.IAM.Attached(awssim.Role, target)}
		if work.Kind == awssim.PermissionSetKind {
			set, _ := r.Cloud.SSO.Get(target)
			places = map[string][]string{set.Name: set.Policies, set.Name + " in its account": set.Accounts[memberAccount].Policies}
		}
		for place, got := range places {
			if !slices.Equal(got, want) {
				return fmt.Errorf("%s has %v, want %v", place, got, want)
			}
		}
	}
	return nil
}
