package formats

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

const (
	person = "hand"
	role   = "App"
	other  = "Other"
	set    = "arn:aws:sso:::permissionSet/ssoins-7223a1b2c3d4e5f6/ps-0123456789abcdef"

	sns     = managed + "AmazonSNSFullAccess"
	sqs     = managed + "AmazonSQSFullAccess"
	s3      = managed + "AmazonS3ReadOnlyAccess"
	kinesis = managed + "AmazonKinesisFullAccess"
	// unattachable is refused by IAM, and absent fails a provisioning.
	unattachable = managed + "aws-service-role/AWSSupportServiceRolePolicy"
	absent       = "/Absent"

	attachCall, detachCall, listCall  = "AttachRolePolicy", "DetachRolePolicy", "ListAttachedRolePolicies"
	provisionCall, provisioningStatus = "ProvisionPermissionSet", "DescribePermissionSetProvisioningStatus"
)

var habits = awssim.Behaviour{SSOConflicts: true, ProvisionTime: 5 * time.Second}

// state is what each target has, by a role's name or a set's ARN. A target that has nothing is left out.
type state map[string]awssim.Grants

func has(policies ...string) awssim.Grants {
	return awssim.Grants{Policies: slices.Sorted(slices.Values(policies))}
}

// story is work that is cut short, and what must come of it.
type story struct {
	tell func(*recorder)
	// lastFormat, if set, is the last in which the story can happen.
	lastFormat int
	// failing are the stacks whose last operation must roll back.
	failing []string
	// finished is the state once the pending events are answered, and end once all stacks are deleted.
	finished, end state
}

var stories = map[string]story{
	"attaching": {
		tell: func(r *recorder) {
			r.role(role, 0, kinesis)
			r.deploy("amended", gets(role, sns))
			r.deploy("deleted", gets(role, s3))
			r.stopAfter(listCall, attachCall, attachCall)
			r.start(operation{Stack: "created", Resource: gets(role, sns, sqs, kinesis)})
			time.Sleep(500 * time.Millisecond)
			r.start(operation{Stack: "amended", Resource: gets(role, sns).with("Trigger", "1")})
			r.start(operation{Stack: "deleted"})
		},
		finished: state{role: has(kinesis, sns, sqs)}, end: state{role: has(kinesis)},
	},
	"posted": {
		tell: func(r *recorder) {
			r.role(role, 0)
			r.deploy("deleted", gets(role, s3))
			r.stopAfter(attachCall, listCall)
			r.start(operation{Stack: "first", Resource: gets(role, sns)})
			time.Sleep(time.Second)
			r.start(operation{Stack: "second", Resource: gets(role, sns, sqs)})
			r.start(operation{Stack: "deleted"})
		},
		finished: state{role: has(sns, sqs)},
	},
	"detaching": {
		tell: func(r *recorder) {
			r.role(role, 0, kinesis)
			r.deploy("twin", gets(role, sns))
			r.deploy("deleted", gets(role, sns, sqs, s3, kinesis).with("IfAlreadyAttached", "Adopt"))
			r.stopAfter(listCall, detachCall)
			r.start(operation{Stack: "deleted"})
		},
		finished: state{role: has(sns)},
	},
	"undoing": {
		tell: func(r *recorder) {
			r.role(role, 0, kinesis)
			r.deploy("twin", gets(role, sns))
			r.stopAfter(listCall, detachCall)
			r.start(operation{Stack: "refused", Resource: gets(role, sns, sqs, s3, kinesis, unattachable)})
		},
		failing: []string{"refused"}, finished: state{role: has(kinesis, sns)}, end: state{role: has(kinesis)},
	},
	"provisioning": {
		tell: func(r *recorder) {
			r.permissionSet()
			r.deploy("deleted", gets(set, s3))
			r.stopAfter(provisionCall, provisioningStatus, provisioningStatus, provisioningStatus)
			r.start(operation{Stack: "first", Resource: gets(set, sns)})
			time.Sleep(time.Second)
			r.start(operation{Stack: "second", Resource: gets(set, sns, sqs)})
			r.start(operation{Stack: "deleted"})
		},
		finished: state{set: has(sns, sqs)},
	},
	"suspended": {
		tell:    oneBadReference(provisionCall, provisionCall, provisioningStatus),
		failing: []string{"bad"}, finished: state{set: has(s3, sns, sqs)},
	},
	"provisioning-alone": {
		tell:       oneBadReference(provisionCall, provisionCall, provisionCall, provisioningStatus),
		lastFormat: 1, // Later releases read which policy AWS blames, and need no third provisioning.
		failing:    []string{"bad"}, finished: state{set: has(s3, sns, sqs)},
	},
	"yielding": {
		tell: func(r *recorder) {
			r.role(role, 1)
			r.deploy("swapped", gets(role, sns))
			r.stopAfter(listCall, detachCall)
			r.start(operation{Stack: "swapped", Resource: gets(role, sqs)})
		},
		finished: state{role: has(sqs)},
	},
	"yielded": {
		tell: func(r *recorder) {
			r.role(role, 1)
			r.deploy("swapped", gets(role, sns))
			r.stopAfter(listCall, answerCall)
			r.start(operation{Stack: "swapped", Resource: gets(role, sqs), RollsBack: true})
		},
		failing: []string{"swapped"}, finished: state{role: has(sns)},
	},
	"remade": {
		tell: func(r *recorder) {
			r.role(role, 0)
			r.deploy("earlier", gets(role, sns))
			must(r.t, r.Cloud.IAM.Detach(person, awssim.Role, role, sns))
			must(r.t, r.Cloud.IAM.Delete(person, awssim.Role, role))
			r.role(role, 0, kinesis)
			r.deploy("later", gets(role, sqs))
			r.stopAfter(listCall, attachCall)
			r.start(operation{Stack: "latest", Resource: gets(role, s3)})
		},
		finished: state{role: has(kinesis, sqs, s3)}, end: state{role: has(kinesis)},
	},
	"boundary": {
		tell: func(r *recorder) {
			r.role(role, 0)
			must(r.t, r.Cloud.IAM.SetBoundary(person, awssim.Role, role, original))
			r.settle()
			bounded := &resource{"Custom::PermissionsBoundaryAttachment", map[string]any{"RoleName": role, "IfAlreadyAttached": "Adopt"}}
			r.deploy("bounded", bounded.with("PolicyArn", boundary))
			r.stopAfter("GetRole", "PutRolePermissionsBoundary")
			r.start(operation{Stack: "bounded", Resource: bounded.with("PolicyArn", s3), RollsBack: true})
		},
		failing: []string{"bounded"}, finished: state{role: {Boundary: boundary}}, end: state{role: {Boundary: original}},
	},
	"exclusive": {
		tell: func(r *recorder) {
			r.role(role, 0, kinesis, s3)
			r.deploy("twin", gets(role, sqs))
			r.deploy("exclusive", gets(role, sns))
			r.stopAfter(listCall, detachCall)
			r.start(operation{Stack: "exclusive", Resource: gets(role, sns).with("Exclusive", "true"), RollsBack: true})
		},
		failing: []string{"exclusive"}, finished: state{role: has(kinesis, s3, sns, sqs)}, end: state{role: has(kinesis, s3)},
	},
	"evicting": {
		tell:     evicting(false),
		finished: state{role: has(sns), "Claimed": has(sns)},
	},
	"evicting-rolled-back": {
		tell:    evicting(true),
		failing: []string{"exclusive"}, finished: state{other: has(sns), "Third": has(sns), "Claimed": has(sns)},
		end: state{other: has(sns), "Third": has(sns)},
	},
}

const answerCall = "PutObject"

// oneBadReference has three stacks share a provisioning, which one of them makes fail.
func oneBadReference(stopAfter ...string) func(*recorder) {
	return func(r *recorder) {
		r.permissionSet()
		r.deploy("settled", gets(set, s3))
		r.stopAfter(append([]string{"ListManagedPoliciesInPermissionSet"}, stopAfter...)...)
		r.start(operation{Stack: "first", Resource: gets(set, sns)})
		r.start(operation{Stack: "bad", Resource: gets(set, kinesis).with("CustomerManagedPolicyReference", absent[1:])})
		r.start(operation{Stack: "second", Resource: gets(set, sqs)})
	}
}

// evicting takes a policy from the principals that have it without a claim.
func evicting(rollsBack bool) func(*recorder) {
	return func(r *recorder) {
		r.role(role, 0)
		r.role(other, 0, sns)
		r.role("Third", 0, sns)
		r.role("Claimed", 0)
		r.deploy("twin", gets("Claimed", sns))
		r.stopAfter("ListEntitiesForPolicy", detachCall)
		r.start(operation{Stack: "exclusive", RollsBack: rollsBack, Resource: &resource{"Custom::PolicyAttachment", map[string]any{
			"PolicyArn": sns, "Roles": []any{role}, "Exclusive": "true",
		}}})
	}
}

// crowd has 100 stacks claim the same 20 policies on a role, and then nearly all change Trigger or are deleted together.
// In format 1 that filled the role's item, so that no write to it succeeded any more.
func crowd(r *recorder) {
	var policies []string
	for i := range 20 {
		policy, err := r.Cloud.IAM.CreatePolicy(awssim.Policy{Path: "/platform/data-access/", Name: fmt.Sprint("SharedReadAccessForAnalyticsPipeline", i)})
		must(r.t, err)
		policies, r.Policies = append(policies, policy.ARN), append(r.Policies, policy)
	}
	r.role(role, 20)
	declared := gets(role, policies...).with("ServiceTimeout", "300")
	for i := range 100 {
		r.start(operation{Stack: fmt.Sprint("team", i), Resource: declared})
		r.running.Wait()
	}
	r.settle()
	// An event that waits would read the whole item a thousand times, so the table soon stops answering it.
	var started sync.Map
	r.Cloud.Intercept(func(call awssim.Call) awssim.Fault {
		start, _ := started.LoadOrStore(call.Caller, call.Time)
		return awssim.Fault{Hang: strings.Contains(call.Resource, "target#") && call.Time.Sub(start.(time.Time)) > 2*time.Second}
	})
	for i := range 90 {
		r.start(operation{Stack: fmt.Sprint("team", i), Resource: declared.with("Trigger", "1")})
	}
	time.Sleep(3 * time.Second)
	for i := range 8 {
		r.start(operation{Stack: fmt.Sprint("team", 90+i)})
	}
	r.settle()
	r.stop()
}

func gets(target string, policies ...string) *resource {
	var list []any
	for _, policy := range policies {
		list = append(list, policy)
	}
	if strings.HasPrefix(target, "arn:") {
		return &resource{"Custom::PermissionSetPolicyAttachment", map[string]any{"PermissionSetArn": target, "PolicyArns": list}}
	}
	return &resource{"Custom::RolePolicyAttachment", map[string]any{"RoleName": target, "PolicyArns": list}}
}

func (r *resource) with(name string, value any) *resource {
	properties := maps.Clone(r.Properties)
	properties[name] = value
	return &resource{r.Type, properties}
}

// role makes a role by hand, with these policies. A quota of 0 is IAM's usual one.
func (r *recorder) role(name string, quota int, policies ...string) {
	_, err := r.Cloud.IAM.Create(awssim.Principal{Kind: awssim.Role, Name: name, Quota: quota})
	must(r.t, err)
	for _, policy := range policies {
		must(r.t, r.Cloud.IAM.Attach(person, awssim.Role, name, policy))
	}
	r.settle()
}

func (r *recorder) permissionSet() {
	r.Cloud.SSO.AddPermissionSet("Ops", set)
	must(r.t, r.Cloud.SSO.Assign(set, memberAccount))
	r.settle()
}
