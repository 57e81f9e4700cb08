package props_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/policylatch/policylatch/internal/spec/props"
)

func numbered(format string, count int) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf("'"+format+"'", i)
	}
	return "[" + strings.Join(items, ",") + "]"
}

var refusals = []struct{ resourceType, body, property, says string }{
	{"Custom::RolePolicyAtachment", ``, "Type", "Did you mean Custom::RolePolicyAttachment?"},
	{"Custom::Bucket", ``, "Type", "Custom::ForceDetach or Custom::PermissionSetAssignment."},
	{props.RoleType, `'PolicyArn':'$sns'`, "RoleName", "is missing"},
	{props.RoleType, `'RoleName':'r','PolicyArn':''`, "PolicyArn", "Give PolicyArn or PolicyArns"},
	{props.RoleType, `'RoleName':'r','PolicyArn':'$sns','policyARNs':[]`, "policyARNs", "Did you mean PolicyArns?"},
	{props.RoleType, `'RoleName':'r','PolicyArn':'$sns','ManagedPolicyArns':[]`, "ManagedPolicyArns", "Did you mean PolicyArns?"},
	{props.RoleType, `'RoleName':'r','PolicyArn':'$sns','Provision':true`, "Provision", "does not apply"},
	{props.RoleType, `'RoleName':'arn:aws:iam::999999999999:role/r','PolicyArn':'$sns'`, "RoleName", "another account"},
	{props.RoleType, `'RoleName':'$iam:user/r','PolicyArn':'$sns'`, "RoleName", "not the ARN of an IAM role"},
	{props.RoleType, `'RoleName':'arn:aws:sts::123456789012:assumed-role/r/s','PolicyArn':'$sns'`, "RoleName", "not the ARN"},
	{props.RoleType, `'RoleName':['a','b'],'PolicyArn':'$sns'`, "RoleName", "holds 2 values"},
	{props.RoleType, `'RoleName':'a, b','PolicyArn':'$sns'`, "RoleName", "as a list"},
	{props.RoleType, `'RoleName':'path/','PolicyArn':'$sns'`, "RoleName", "no name"},
	{props.RoleType, `'RoleName':'` + strings.Repeat("r", 65) + `','PolicyArn':'$sns'`, "RoleName", "at most 64"},
	{props.RoleType, `'RoleName':{'Ref':'R'},'PolicyArn':'$sns'`, "RoleName", "holds an object"},
	{props.RoleType, `'RoleName':'r','PolicyArn':'arn:aws-cn:iam::aws:policy/P'`, "PolicyArn", "another partition"},
	{props.RoleType, `'RoleName':'r','PolicyArn':'arn:aws:iam::999999999999:policy/P'`, "PolicyArn", "another account"},
	{props.RoleType, `'RoleName':'r','PolicyArn':'arn:aws:iam::*:policy/P'`, "PolicyArn", "another account"},
	{props.RoleType, `'RoleName':'r','PolicyArn':'a*b/P'`, "PolicyArn", "cannot be a policy's path"},
	{props.RoleType, `'RoleName':'r','PolicyArn':'` + strings.Repeat("p", 511) + `/P'`, "PolicyArn", "at most 512"},
	{props.RoleType, `'RoleName':'r','PolicyArn':'arn:${AWS::Partition}:iam::aws:policy/P'`, "PolicyArn", "Fn::Sub"},
	{props.RoleType, `'RoleName':'r','PolicyArn':{'Statement':[]}`, "PolicyArn", "policy document"},
	{props.RoleType, `'RoleName':'r','PolicyArns':['{\'Statement\':[]}']`, "PolicyArns", "policy document"},
	{props.RoleType, `'RoleName':'r','Exclusive':true`, "PolicyArn", "PolicyArns: []"},
	{props.RoleType, `'RoleName':'r','Exclusive':true,'PolicyArns':null`, "PolicyArn", "is missing"},
	{props.RoleType, `'RoleName':'r','Exclusive':true,'PolicyArns':['']`, "PolicyArns", "only blanks"},
	{props.RoleType, `'RoleName':'r','Exclusive':true,'PolicyArn':'$sns','PolicyArns':' '`, "PolicyArns", "only blanks"},
	{props.RoleType, `'RoleName':'r','PolicyArns':[],'Exclusive':'yes'`, "Exclusive", "Use false or true"},
	{props.RoleType, `'RoleName':'r','PolicyArns':[],'IfAlreadyAttached':'Skip'`, "IfAlreadyAttached", "Keep, Adopt or Fail"},
	{props.RoleType, `'RoleName':'r','PolicyArns':[],'SettleSeconds':301`, "SettleSeconds", "0 to 300"},
	{props.RoleType, `'RoleName':'r','PolicyArns':[],'SettleSeconds':1.5`, "SettleSeconds", "whole number"},
	{props.RoleType, `'RoleName':'r','PolicyArns':[],'MaxRemovals':'-1'`, "MaxRemovals", "0 to 1000"},
	{props.RoleType, `'RoleName':'r','PolicyArns':[],'Except':'Audit?'`, "Except", "can match nothing"},
	{props.RoleType, `'RoleName':'r','PolicyArns':[],'Except':'$iam:role/*'`, "Except", "can match nothing"},
	{props.RoleType, `'RoleName':'r','PolicyArns':[],'Except':'arn:aws:iam:aws:policy/P'`, "Except", "can match nothing"},
	{props.RoleType, `'RoleName':'r','PolicyArns':[],'Except':'arn:aws:iam:aws:policy/P*'`, "Except", "can match nothing"},
	{props.RoleType, `'RoleName':'r','PolicyArns':[],'Except':'arn:aws-cn:iam::aws:policy/*'`, "Except", "another partition"},
	{props.RoleType, `'RoleName':'r','PolicyArns':[],'Except':'arn:aws:iam::999999999999:policy/*'`, "Except", "another account"},
	{props.RoleType, `'RoleName':'r','PolicyArns':[],'Except':` + numbered("p%d", 101), "Except", "101 patterns"},
	{props.RoleType, `'RoleName':'r','PolicyArns':[],'Except':` + numbered("$own%d", 100), "Except", "limit is 4096"},
	{props.PolicyType, `'PolicyArn':'$own'`, "Roles", "Roles, Users or Groups"},
	{props.PolicyType, `'PolicyArn':'$own,$sns','Roles':'r'`, "PolicyArn", "holds 2 policies"},
	{props.PolicyType, `'PolicyArn':'$own','Roles':'r','Users':[''],'Exclusive':true`, "Users", "only blanks"},
	{props.PolicyType, `'PolicyArn':'$own','Roles':'r','Users':` + numbered("u%d", 1000), "Users", "1001 attachments"},
	{props.PermissionSetType, `'PermissionSetArn':'$set','PermissionSetName':'n','PolicyArn':'$sns'`, "PermissionSetName", "together with PermissionSetArn"},
	{props.PermissionSetType, `'PermissionSetArn':'$instance','PolicyArn':'$sns'`, "PermissionSetArn", "not the ARN of a permission set"},
	{props.PermissionSetType, `'PermissionSetArn':'$set','InstanceArn':'$instance9','PolicyArn':'$sns'`, "InstanceArn", "belongs to"},
	{props.PermissionSetType, `'PermissionSetName':'n','InstanceArn':'ssoins-1','PolicyArn':'$sns'`, "InstanceArn", "not the ARN"},
	{props.PermissionSetType, `'PermissionSetName':'n','$Ref':'$sns'`, props.Reference, "Move it to PolicyArn"},
	{props.PermissionSetType, `'PermissionSetName':'n','$Ref':{'Name':'$sns'}`, props.Reference, "Move it to PolicyArn"},
	{props.PermissionSetType, `'PermissionSetName':'n','$Refs':[{'Path':'/'}]`, props.References, "no Name"},
	{props.PermissionSetType, `'PermissionSetName':'n','$Ref':{'Name':'P','path':'/a/'}`, props.Reference, "Did you mean Path?"},
	{props.PermissionSetType, `'PermissionSetName':'n','$Ref':{'Name':'a/P','Path':'b'}`, props.Reference, "disagrees"},
	{props.BoundaryType, `'RoleName':'r','UserName':'u','PolicyArn':'$own'`, "UserName", "together with RoleName"},
	{props.BoundaryType, `'RoleName':'r','PolicyArn':['$own','$sns']`, "PolicyArn", "only one boundary"},
	{props.BoundaryType, `'RoleName':'r','PolicyArn':'$own','Provision':false`, "Provision", "only to a permission set"},
	{props.BoundaryType, `'RoleName':'r','PolicyArn':'$own','$Ref':'P'`, props.Reference, "only to a permission set"},
	{props.ForceDetachType, `'RoleName':'r','Exclusive':true`, "Exclusive", "does not apply"},
}

func TestRefusalsNameThePropertyCauseAndFix(t *testing.T) {
	for _, c := range refusals {
		_, err := props.Parse(c.resourceType, properties(t, c.body), account)
		faults := props.Errors(err)
		if len(faults) != 1 || faults[0].Property != c.property || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%.150s\n got %v\nwant one fault of %s that says %q", c.body, err, c.property, c.says)
		}
	}
}

func TestTheLargestResourceIsAccepted(t *testing.T) {
	decl := mustParse(t, props.PolicyType, `'PolicyArn':'$own','Roles':`+numbered("r%d", props.MaxAttachments))
	if len(decl.Targets) != props.MaxAttachments {
		t.Errorf("got %d targets", len(decl.Targets))
	}
}
