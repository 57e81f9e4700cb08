package props_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/props"
)

var account = attach.Account{Partition: "aws", ID: "123456789012"}

const (
	sns      = "arn:aws:iam::aws:policy/AmazonSNSFullAccess"
	own      = "arn:aws:iam::123456789012:policy/team/Deploy"
	ref      = "arn:aws:iam::*:policy/team/Deploy"
	set      = "arn:aws:sso:::permissionSet/ssoins-1111111111111111/ps-2222222222222222"
	instance = "arn:aws:sso:::instance/ssoins-1111111111111111"
)

var shorthand = strings.NewReplacer("$sns", sns, "$own", own, "$set", set, "$instance", instance,
	"$iam", "arn:aws:iam::123456789012", "$Ref", props.Reference, "'", `"`)

// properties reads the inside of a JSON object, written with shorthand.
func properties(t testing.TB, body string) (read map[string]any) {
	t.Helper()
	if err := json.Unmarshal([]byte("{"+shorthand.Replace(body)+"}"), &read); err != nil {
		t.Fatalf("%s: %v", body, err)
	}
	return read
}

func mustParse(t *testing.T, resourceType, body string) props.Declaration {
	t.Helper()
	decl, err := props.Parse(resourceType, properties(t, body), account)
	if err != nil {
		t.Fatalf("%s: %v", body, err)
	}
	return decl
}

func summary(d props.Declaration) string {
	var words []string
	for _, target := range d.Targets {
		words = append(words, target.String())
	}
	if d.PermissionSetName != "" {
		words = append(words, "set?"+d.PermissionSetName)
	}
	for _, policy := range d.Policies {
		words = append(words, string(policy))
	}
	for _, name := range d.PolicyNames {
		words = append(words, "policy?"+name.Path+name.Name)
	}
	return strings.Join(words, " ")
}

const onSet = "permission-set/" + set + " "

var spellings = []struct {
	resourceType, want string
	bodies             []string
}{
	{props.RoleType, "role/app " + sns, []string{
		`'RoleName':'app','PolicyArn':'$sns','ServiceToken':'x','ServiceTimeout':900,'Trigger':{'any':'${thing}'}`,
		`'RoleName':'$iam:role/app','PolicyArns':'$sns'`,
		`'RoleName':'$iam:role/a/b(c)/app','PolicyArns':['','$sns',null,' $sns\n']`,
		`'RoleName':'/a/app','PolicyArn':'$sns','PolicyArns':['arn:aws:iam::aws:policy/amazonsnsfullaccess']`,
		`'RoleName':' a/app\n','PolicyArn':['$sns'],'PolicyArns':['']`,
	}},
	{props.UserType, "user/arnold " + sns + " " + own, []string{
		`'UserName':'arnold','PolicyArn':'$sns','PolicyArns':['$own']`,
		`'UserName':'arnold','PolicyArns':'$sns,$own'`,
		`'UserName':'arnold','PolicyArns':[',$sns ,,\n $own,']`,
	}},
	{props.GroupType, "group/a,b arn:aws:iam::123456789012:policy/x,arnie " + sns, []string{
		`'GroupName':'a,b','PolicyArns':'$iam:policy/x,arnie,$sns'`,
	}},
	{props.RoleType, "role/42 policy?Bare policy?/service-role/Pathed", []string{
		`'RoleName':42,'PolicyArns':['Bare','bare','service-role/Pathed','/service-role/Pathed']`,
	}},
	{props.RoleType, "role/app", []string{
		`'RoleName':'app','PolicyArns':[]`, `'RoleName':'app','PolicyArns':['']`, `'RoleName':'app','PolicyArns':[],'Exclusive':true`,
	}},
	{props.PolicyType, "role/a role/b user/a group/g " + own, []string{
		`'PolicyArn':'$own','Roles':['a','b','A'],'Users':'a','Groups':['','g']`,
		`'PolicyArn':['$own','$own'],'Roles':'$iam:role/a,$iam:role/x/b','Users':['$iam:user/a'],'Groups':'x/g'`,
	}},
	{props.PermissionSetType, onSet + ref, []string{
		`'PermissionSetArn':'$set','InstanceArn':'$instance','$Ref':{'Name':'Deploy','Path':'/team/'}`,
		`'PermissionSetArn':'$set|$instance','$Refs':[{'Name':'Deploy','Path':'team'},{'Name':'team/deploy'}]`,
		`'PermissionSetArn':'$instance|$set','$Refs':{'Name':'/team/Deploy','Path':'/'}`,
		`'PermissionSetName':'$set','$Ref':{'Name':'$own','Path':'team/'}`,
		`'PermissionSetArn':'$set','$Refs':['team/Deploy','$own']`,
		`'PermissionSetArn':'$set','PolicyArn':'arn:aws:iam::999999999999:policy/team/Deploy'`,
	}},
	{props.PermissionSetType, "set?Admin " + sns + " arn:aws:iam::*:policy/Plain policy?Either", []string{
		`'PermissionSetName':'Admin','PolicyArns':['$sns','Either'],'$Ref':'Plain'`,
		`'PermissionSetArn':'Admin','PolicyArns':['$sns','Either'],'$Ref':{'Name':'Plain'}`,
	}},
	{props.BoundaryType, "user/u " + own, []string{`'UserName':'u','RoleName':'','PolicyArn':'$own'`}},
	{props.BoundaryType, onSet + ref, []string{`'PermissionSetArn':'$set','PolicyArn':'$own'`, `'PermissionSetArn':'$set','$Ref':'team/Deploy'`}},
	{props.ForceDetachType, "role/app", []string{`'RoleName':'$iam:role/app','Trigger':'2'`}},
}

func TestSpellingsAgree(t *testing.T) {
	for _, c := range spellings {
		for _, body := range c.bodies {
			if got := summary(mustParse(t, c.resourceType, body)); got != c.want {
				t.Errorf("%s\n got %s\nwant %s", body, got, c.want)
			}
		}
	}
}

func TestAnyPartition(t *testing.T) {
	for _, partition := range []string{"aws-cn", "aws-us-gov", "aws-iso-b", "aws-eusc"} {
		move := func(arn string) string { return strings.Replace(arn, "aws", partition, 1) }
		decl, err := props.Parse(props.PermissionSetType,
			map[string]any{"PermissionSetArn": move(set), "PolicyArn": move(sns), props.Reference: "team/Deploy"},
			attach.Account{Partition: partition, ID: account.ID})
		if got, want := summary(decl), "permission-set/"+move(set)+" "+move(sns)+" "+move(ref); err != nil || got != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}

func TestOptions(t *testing.T) {
	const role, permissionSet = `'RoleName':'r','PolicyArn':'$sns'`, `'PermissionSetArn':'$set','PolicyArn':'$sns'`
	for _, c := range []struct {
		resourceType, body string
		want               attach.Options
	}{
		{props.RoleType, role + `,'Exclusive':'','SettleSeconds':null,'Except':'X'`, attach.Options{IfAlreadyAttached: attach.Keep, MaxRemovals: 10}},
		{props.RoleType, role + `,'Exclusive':'TRUE','IfAlreadyAttached':'adopt','MaxRemovals':0,'SettleSeconds':' 300'`,
			attach.Options{IfAlreadyAttached: attach.Adopt, Exclusive: attach.OtherPolicies, SettleSeconds: 300}},
		{props.PolicyType, `'Roles':[],'PolicyArn':'$own','Exclusive':true,'IfAlreadyAttached':'FAIL','MaxRemovals':'7'`,
			attach.Options{IfAlreadyAttached: attach.Fail, Exclusive: attach.OtherPrincipals, MaxRemovals: 7}},
		{props.BoundaryType, permissionSet, attach.Options{IfAlreadyAttached: attach.Keep, MaxRemovals: 10, Provision: true}},
		{props.BoundaryType, role, attach.Options{IfAlreadyAttached: attach.Keep, MaxRemovals: 10}},
		{props.PermissionSetType, permissionSet + `,'Provision':'False'`, attach.Options{IfAlreadyAttached: attach.Keep, MaxRemovals: 10}},
	} {
		if diff := cmp.Diff(c.want, mustParse(t, c.resourceType, c.body).Options); diff != "" {
			t.Errorf("%s:\n%s", c.body, diff)
		}
	}
}

func TestExceptMatchesWhatItNames(t *testing.T) {
	const role, principals, permissionSet = `'RoleName':'r','PolicyArns':[]`, `'Roles':[],'PolicyArn':'$own'`, `'PermissionSetArn':'$set','PolicyArns':[]`
	for _, c := range []struct {
		resourceType, body, match, miss string
		patterns                        []string
	}{
		{props.RoleType, role, own, own + "er", []string{"$own", "deploy", "team/Deploy", "/team/Deploy", "policy/team/Deploy", "*Deploy", "arn:*:iam::*:policy/*/Deploy"}},
		{props.RoleType, role, sns, own, []string{"Amazon*", "arn:aws:iam::aws:*", "arn:aws:iam::aws:policy/*", "arn:*:aws:policy/*"}},
		{props.PermissionSetType, permissionSet, ref, sns, []string{"$own", "Deploy", ref}},
		{props.PolicyType, principals, "$iam:role/ops/Admin", "$iam:role/ops/NotAdmin", []string{"admin", "ops/Admin", "role/Admin", "$iam:role/Admin", "$iam:role/ops/Admin"}},
		{props.PolicyType, principals, "$iam:role/Admin", "$iam:user/Admin", []string{"role/Admin", "role/*", "$iam:role/Admin"}},
	} {
		for _, pattern := range c.patterns {
			except := mustParse(t, c.resourceType, c.body+`,'Exclusive':true,'Except':'`+pattern+`'`).Except
			if !except.Match(shorthand.Replace(c.match)) || except.Match(shorthand.Replace(c.miss)) {
				t.Errorf("%s, read as %q, should match %s and not %s", pattern, except, c.match, c.miss)
			}
		}
	}
}

func TestUnknownIsAcceptedAnywhere(t *testing.T) {
	for _, resourceType := range props.Types() {
		for _, value := range []any{props.Unknown, []any{props.Unknown}} {
			all := map[string]any{}
			for _, property := range resourceType.Properties() {
				all[property] = props.Unknown
			}
			all[resourceType.Targets[0]] = value
			if decl, err := props.Parse(resourceType.Name, all, attach.Account{}); err != nil || !decl.Incomplete {
				t.Errorf("%s: Incomplete is %t, error %v", resourceType.Name, decl.Incomplete, err)
			}
		}
	}
	decl, err := props.Parse(props.PermissionSetType, map[string]any{
		"PermissionSetArn": props.Unknown, "Exclusive": true, "PolicyArns": []any{props.Unknown, own},
		props.References: []any{map[string]any{"Name": props.Unknown}, map[string]any{"Name": "P", "Path": props.Unknown}},
	}, attach.Account{})
	if err != nil || summary(decl) != ref {
		t.Errorf("got %q, %v", summary(decl), err)
	}
}

func TestUnknownHidesNoOtherFaultAndCannotBeSpelled(t *testing.T) {
	_, err := props.Parse(props.RoleType, map[string]any{"RoleName": string(props.Unknown), "PolicyArns": []any{props.Unknown, "a b"}}, attach.Account{})
	if len(props.Errors(err)) != 2 {
		t.Errorf("want faults of RoleName and PolicyArns, got %v", err)
	}
}
