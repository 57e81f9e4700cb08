package scenarios

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// refuses fails the test unless the resource fails at once, naming the words, and changes
// nothing: both when it is new and, if its type allows, as an update of one that works.
func (s *story) refuses(bad resource, words ...string) {
	s.t.Helper()
	good := s.target.gets(sns)
	s.deploy("live", resources{"Access": good})
	s.changesNothing(func() {
		s.answeredWithin(5*time.Second, s.deployFails("new", resources{"Access": bad}, words...))
		s.destroy("new")
		if bad.Type == good.Type {
			s.deployFails("live", resources{"Access": bad}, words...)
		}
	})
	s.destroy("live")
}

func TestD_ABareNameIsBothAWSsAndACustomers(t *testing.T) {
	for _, path := range []string{"/", "/team/"} {
		t.Run(path, func(t *testing.T) {
			tell(t, func(s *story) {
				own := s.policy(path + nameOf(sqs))
				s.refuses(s.target.gets(nameOf(sqs)), "PolicyArns", sqs, own, "full ARN")
			}, everyKind)
		})
	}
}

func TestD_AnARNIsAnotherAccounts(t *testing.T) {
	tell(t, func(s *story) {
		const other = "arn:aws:iam::999999999999:"
		property := s.target.property()
		s.refuses(s.target.gets(sqs).with(property, other+strings.ToLower(string(s.target.kind))+"/app"), property, "another account")
		s.policy("/Deploy")
		s.refuses(s.target.gets(other+"policy/Deploy"), "PolicyArns", "another account")
	}, everyPrincipal)
}

func TestD_AnARNIsAnotherPartitions(t *testing.T) {
	tell(t, func(s *story) {
		inChina := strings.NewReplacer("arn:aws:", "arn:aws-cn:").Replace
		s.refuses(s.target.gets(inChina(sqs)), "PolicyArns", "another partition")
		arn := s.target.name
		if p, ok := s.Cloud.IAM.Get(s.target.kind, s.target.name); ok {
			arn = p.ARN
		}
		s.refuses(s.target.gets(sqs).with(s.target.property(), inChina(arn)), s.target.property(), "another partition")
	}, everyKind)
}

func TestD_APropertyOrTypeIsMisspelt(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, admin)
		s.refuses(s.target.gets().with("PolicyARN", sqs), "PolicyARN", "Did you mean PolicyArn?")
		s.refuses(s.target.getsOnly(sqs).with("Exept", admin), "Exept", "Did you mean Except?")
		s.refuses(s.target.gets(sqs).with("Colour", "blue"), "Colour", "is not a property")
		misspelt := s.target.gets(sqs)
		misspelt.Type = strings.Replace(misspelt.Type, "Attachment", "Atachment", 1)
		s.refuses(misspelt, "Did you mean "+s.target.gets().Type+"?")
	}, everyKind)
}

func TestD_AValueIsADocumentOrUnresolved(t *testing.T) {
	tell(t, func(s *story) {
		const document = `{"Version": "2012-10-17", "Statement": []}`
		s.refuses(s.target.gets().with("PolicyArn", document), "PolicyArn", "policy document", "AWS::IAM::ManagedPolicy")
		s.refuses(s.target.gets(sqs).with("PolicyArn", properties{"Statement": []string{}}), "PolicyArn", "policy document")
		s.refuses(s.target.gets(sqs, "arn:${AWS::Partition}:iam::aws:policy/ReadOnlyAccess"), "PolicyArns", "Fn::Sub")
		s.refuses(s.target.gets(sqs).with(s.target.property(), "${Name}"), s.target.property(), "Fn::Sub")
	}, everyKind)
}

func TestD_AnExclusiveListIsMissingOrBlank(t *testing.T) {
	tell(t, func(s *story) {
		s.attachByHand(s.target, admin)
		only := s.target.getsOnly()
		s.refuses(only.with("PolicyArns", nil), "PolicyArns: []")
		for _, blank := range only.spelling("PolicyArns", "", []string{""}, []string{" ", "\n"}) {
			s.refuses(blank, "PolicyArns", "only blanks")
		}
		if !s.target.isSet() {
			list := string(s.target.kind) + "s"
			s.refuses(onlyOn(admin, s.target).with(list, nil), "Roles", "missing")
			s.refuses(onlyOn(admin, s.target).with(list, []string{""}), list, "only blanks")
		}
	}, everyKind)
}

func TestD_AResourceHasMoreThanAThousandAttachments(t *testing.T) {
	tell(t, func(s *story) {
		var policies, roles []string
		for i := range 1001 {
			policies, roles = append(policies, fmt.Sprint(awsPolicy, "P", i)), append(roles, fmt.Sprint("role", i))
		}
		s.refuses(s.target.gets(policies...), "PolicyArns", "1001", "1000", "Split")
		s.refuses(resource{Type: "Custom::PolicyAttachment", Properties: properties{"PolicyArn": sqs, "Roles": roles[:600], "Users": roles[600:]}}, "Roles", "1001")
	}, bothServices)
}
