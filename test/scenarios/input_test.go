package scenarios

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/policylatch/policylatch/handler"
	"github.com/policylatch/policylatch/internal/sim/awssim"
)

func TestBadPropertiesFailWithPropertyCauseAndFix(t *testing.T) {
	for _, bad := range []struct {
		property string
		value    any
		cause    string
		fix      string
	}{
		{"PolicyArm", sns, "not a property", "PolicyArn"},
		{"PolicyArn", "${Policy.Arn}", "${", "Sub"},
		{"PolicyArn", properties{"Version": "2012-10-17", "Statement": []any{}}, "policy document", "AWS::IAM::ManagedPolicy"},
		{"PolicyArn", "arn:aws:s3:::bucket", "arn:aws:s3:::bucket", "policy/"},
		{"IfAlreadyAttached", "Overwrite", "Overwrite", "Adopt"},
		{"Exclusive", "perhaps", "perhaps", "true"},
		{"MaxRemovals", "-1", "-1", "whole number"},
		{"SettleSeconds", "soon", "soon", "whole number"},
	} {
		t.Run(bad.property, func(t *testing.T) {
			tell(t, func(s *story) {
				s.deploy("app", resources{"Access": s.target.gets(sns)})
				template := resources{"Access": s.target.gets(sqs).with(bad.property, bad.value)}
				s.changesNothing(func() {
					s.answeredWithin(time.Second, s.deployFails("new", template, bad.property, bad.cause, bad.fix))
					s.answeredWithin(5*time.Second, s.deployFails("app", template, bad.property, bad.cause, bad.fix))
				})
				s.destroy("app")
			}, bothServices)
		})
	}
}

// marker is in each hostile text, so that it can be found wherever it went.
const marker = "h0stile"

var hostileTexts = map[string]string{
	"a forged log line": "x\"}\n{\"level\":\"INFO\",\"msg\":\"" + marker + "\"}\r\n",
	"a forged metric":   marker + `","Drift":[7],"_aws":{"CloudWatchMetrics":[{"Namespace":"` + marker + `"}]},"x":"`,
	"an expression":     marker + " = :v, #n = :x REMOVE lockOwner) OR attribute_exists(pk",
	"terminal codes":    marker + "\x1b[2J\u202e\x00%s%n",
	"a great length":    strings.Repeat(marker+"<é\"", 2000),
}

// expressionCheck fails the test if the marker is in the text of a DynamoDB expression.
type expressionCheck struct {
	next http.RoundTripper
	t    *testing.T
}

var hostileExpression = regexp.MustCompile(`Expression":"[^"]*` + marker)

func (c expressionCheck) RoundTrip(request *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	if hostileExpression.Match(body) {
		c.t.Errorf("a property's text is in an expression: %s", body)
	}
	request.Body = io.NopCloser(bytes.NewReader(body))
	return c.next.RoundTrip(request)
}

func TestHostileTextStaysText(t *testing.T) {
	for name, text := range hostileTexts {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				access := s.target.gets(sns)
				for _, bad := range []resource{
					access.with(s.target.property(), text), access.with("PolicyArn", text), access.with("PolicyArn", awsPolicy+text),
					access.with(text, "x"), access.with("IfAlreadyAttached", text), access.with("Exclusive", true).with("Except", text+"?"),
				} {
					s.changesNothing(func() { s.deployFails("bad", resources{"Access": bad}) })
					s.destroy("bad")
				}
				s.deploy("app", resources{"Access": access.with("Trigger", text)})
				s.destroy("app")
				s.logIsOurs()
			}, bothServices, checkingExpressions(t))
		})
	}
}

func TestNamesThatLookLikeSyntaxAreServed(t *testing.T) {
	tell(t, func(s *story) {
		odd, policy := s.create(s.target.kind, marker+"=a,b.c+d@e-f"), s.policy("/"+marker+"/a.b/SET,a=b.c")
		s.deploy("app", resources{"Access": odd.gets(policy)})
		s.has(odd, policy)
		s.destroy("app")
		s.logIsOurs()
	}, everyPrincipal, checkingExpressions(t))
}

func checkingExpressions(t *testing.T) variants {
	return with(func(s *setup) {
		s.NewHandler = func(config aws.Config, getenv func(string) string, logs io.Writer) awssim.Handler {
			config.HTTPClient = &http.Client{Transport: expressionCheck{config.HTTPClient.(*http.Client).Transport, t}}
			return handler.New(config, getenv, logs)
		}
	})
}

// logIsOurs fails the test unless each line is one JSON object in which hostile text is only ever a field's value.
func (s *story) logIsOurs() {
	s.t.Helper()
	for line := range strings.Lines(s.Logs()) {
		var fields map[string]json.RawMessage
		if err := json.Unmarshal([]byte(line), &fields); err != nil || fields["invocation"] == nil || strings.ContainsAny(line, "\x1b\x00\r") {
			s.t.Errorf("not a line of ours: %q", line)
		}
		for name := range fields {
			if strings.Contains(name+string(fields["msg"]), marker) || fields["_aws"] != nil && strings.Contains(line, marker) {
				s.t.Errorf("a property's text shapes this line: %q", line)
			}
		}
	}
	s.counted("Drift", 0)
}
