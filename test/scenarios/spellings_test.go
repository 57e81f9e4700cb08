package scenarios

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

const basicExecution = awsPolicy + "service-role/AWSLambdaBasicExecutionRole"

// spellsTheSame fails the test unless each spelling does what the clean one does,
// alone, as its twin in another stack, and as an update of it.
func (s *story) spellsTheSame(t target, policies []string, clean resource, spellings ...resource) {
	s.t.Helper()
	for _, spelling := range spellings {
		s.deploy("spelt", resources{"Access": spelling})
		s.has(t, policies...)
		s.changesNothing(func() {
			s.deploy("clean", resources{"Access": clean})
			s.destroy("spelt")
			update := s.deploy("clean", resources{"Access": spelling})
			if was, is := update.Before.Resources["Access"].PhysicalID, update.After.Resources["Access"].PhysicalID; was != is {
				s.t.Errorf("the id changed from %s to %s", was, is)
			}
		})
		s.destroy("clean")
		if s.has(t); s.t.Failed() {
			s.t.Fatalf("the spelling was %q", spelling.Properties)
		}
	}
}

// spelling returns the resource once for each value of a property.
func (r resource) spelling(property string, values ...any) (all []resource) {
	for _, value := range values {
		all = append(all, r.with(property, value))
	}
	return all
}

func TestD_APrincipalIsNamedInManyWays(t *testing.T) {
	tell(t, func(s *story) {
		p, err := s.Cloud.IAM.Create(awssim.Principal{Kind: s.target.kind, Name: "arnold", Path: "/team/web/"})
		s.must(err)
		principal := target{p.Kind, p.Name}
		clean := principal.gets(sns)
		s.spellsTheSame(principal, []string{sns}, clean, clean.spelling(principal.property(),
			p.ARN, "/team/web/arnold", "team/web/arnold", "ARNOLD", " arnold\n", strings.Replace(p.ARN, "/team/web/arnold", "/Arnold", 1))...)

		many := resource{Type: "Custom::PolicyAttachment", Properties: properties{"PolicyArn": sns, string(p.Kind) + "s": []string{p.Name}}}
		s.spellsTheSame(principal, []string{sns}, many, many.spelling(string(p.Kind)+"s",
			"arnold", p.ARN+","+p.ARN, []string{"", "ARNOLD", p.ARN, " "})...)

		attributes := s.deploy("app", resources{"Access": clean.with(principal.property(), p.ARN)}).After.Resources["Access"].Attributes
		if got := attributes[principal.property()]; got != p.Name {
			s.t.Errorf("the attribute is %q, want %q", got, p.Name)
		}
	}, everyPrincipal)
}

func TestD_APolicyIsNamedInManyWays(t *testing.T) {
	tell(t, func(s *story) {
		clean := s.target.gets(basicExecution)
		s.spellsTheSame(s.target, []string{basicExecution}, clean, clean.spelling("PolicyArns",
			"AWSLambdaBasicExecutionRole", "awslambdabasicexecutionrole", "service-role/AWSLambdaBasicExecutionRole",
			"/service-role/AWSLambdaBasicExecutionRole", awsPolicy+"service-role/AWSLAMBDABASICEXECUTIONROLE")...)
	}, everyKind)
}

func TestD_ACustomerPolicyIsNamedInManyWays(t *testing.T) {
	tell(t, func(s *story) {
		arn := s.policy("/team/arn,Deploy")
		clean := s.target.gets(arn)
		s.spellsTheSame(s.target, []string{arn}, clean, clean.spelling("PolicyArns",
			"arn,Deploy", "ARN,DEPLOY", "team/arn,Deploy", arn+","+arn, []string{arn, "arn,deploy"})...)
	}, everyPrincipal)
}

func TestD_AListIsWrittenInManyWays(t *testing.T) {
	tell(t, func(s *story) {
		clean := s.target.gets(sns, sqs)
		s.spellsTheSame(s.target, []string{sns, sqs}, clean, append(clean.spelling("PolicyArns",
			sns+","+sqs, sqs+",\n  "+sns+"\n", []string{sns + "," + sqs}, []string{"", sqs, " ", sns, sqs}, []string{" " + sns + " ", sqs + "\r\n"}),
			clean.with("PolicyArns", sns).with("PolicyArn", sqs), clean.with("PolicyArn", ""), clean.with("PolicyArn", sns))...)
	}, everyKind)
}

func TestD_AnOptionIsWrittenInAnyCase(t *testing.T) {
	tell(t, func(s *story) {
		for _, yes := range []any{true, "true", "True", "TRUE", " true\n"} {
			s.attachByHand(s.target, admin)
			s.deploy("app", resources{"Access": s.target.gets(sns).with("Exclusive", yes)})
			s.has(s.target, sns)
			s.destroy("app")
			time.Sleep(time.Hour)
		}
		for _, adopt := range []string{"Adopt", "adopt", "ADOPT "} {
			s.attachByHand(s.target, sns)
			s.deploy("app", resources{"Access": s.target.gets(sns).with("IfAlreadyAttached", adopt)})
			s.destroy("app")
			s.has(s.target)
			time.Sleep(time.Hour)
		}
		s.attachByHand(s.target, admin)
		for _, no := range []any{false, "False", "FALSE", ""} {
			s.deploy("app", resources{"Access": s.target.gets(sns).with("Exclusive", no)})
			s.has(s.target, sns, admin)
		}
	}, bothServices)
}

func TestD_AReferenceIsWrittenInManyWays(t *testing.T) {
	tell(t, func(s *story) {
		const nested, plain = "/team/web/Deploy", "/Audit"
		s.inMembers(nested, plain)
		arn, bare := "arn:aws:iam::"+members[0]+":policy"+nested, s.target.gets()
		s.spellsTheSame(s.target, []string{nested}, s.target.gets(nested), append(bare.spelling("CustomerManagedPolicyReference",
			arn, "team/web/Deploy", properties{"Name": "Deploy", "Path": "team/web"}, properties{"Name": "Deploy", "Path": "/team/web"},
			properties{"Name": "team/web/Deploy"}, properties{"Name": nested, "Path": "/"}, properties{"Name": arn}),
			bare.with("PolicyArn", arn), bare.with("CustomerManagedPolicyReferences", properties{"Name": " Deploy ", "Path": "team/web/"}))...)
		s.spellsTheSame(s.target, []string{plain}, s.target.gets(plain),
			append(bare.spelling("CustomerManagedPolicyReferences", "Audit", []any{"Audit", "", properties{"Name": "AUDIT"}}), bare.with("PolicyArn", "Audit"))...)
	}, permissionSet)
}

func TestD_APermissionSetIsNamedInManyWaysInAnyPartition(t *testing.T) {
	var partitions variants
	for partition, region := range map[string]string{"aws": "eu-west-1", "aws-cn": "cn-north-1", "aws-us-gov": "us-gov-west-1"} {
		partitions = append(partitions, variant{partition, func(s *setup) { s.Cloud.Partition, s.Cloud.Region = partition, region }})
	}
	tell(t, func(s *story) {
		policy, instance := fmt.Sprintf("arn:%s:iam::aws:policy/%s", s.Cloud.Partition, nameOf(sns)), s.Cloud.SSO.InstanceARN
		clean := s.target.gets(policy).with("InstanceArn", instance)
		named := clean.with("PermissionSetArn", nil).with("PermissionSetName", "app")
		s.spellsTheSame(s.target, []string{policy}, clean,
			clean.with("InstanceArn", nil), clean.with("PermissionSetArn", "app"), clean.with("PermissionSetArn", instance+"|"+s.target.name),
			named, named.with("InstanceArn", nil).with("PolicyArns", nameOf(sns)), named.with("PermissionSetName", " APP\n"), named.with("PermissionSetName", s.target.name))
	}, permissionSet, partitions)
}

func TestD_ABoundaryIsTheSameHoweverItIsSpelt(t *testing.T) {
	tell(t, func(s *story) {
		spelt := s.target.boundedBy(strings.ToLower(nameOf(basicExecution))).with(s.target.property(), "APP")
		s.deploy("spelt", resources{"Boundary": spelt})
		s.changesNothing(func() {
			s.deploy("clean", resources{"Boundary": s.target.boundedBy(basicExecution)})
			s.destroy("spelt")
		})
		s.hasBoundary(s.target, basicExecution)
	}, everyBoundable)
}

func TestD_AnExclusiveListKnowsAClaimInAnotherSpelling(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("spelt", resources{"Access": s.target.gets(strings.ToLower(nameOf(basicExecution))).with(s.target.property(), "APP")})
		s.changesNothing(func() { s.deploy("clean", resources{"Only": s.target.getsOnly()}) })
	}, everyKind)
}
