package handler

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/aws/aws-lambda-go/cfn"
	"github.com/aws/aws-lambda-go/lambdacontext"

	"github.com/policylatch/policylatch/internal/core/owner"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/spec/props"
)

const (
	responseURL = "https://bucket.s3.us-east-1.amazonaws.com/a%3Ab%7Cc?X-Amz-Date=20000101T000000Z&X-Amz-Signature=secret"
	createEvent = `{"RequestType":"Create","RequestId":"r","LogicalResourceId":"A","ResourceType":"Custom::RolePolicyAttachment",` +
		`"StackId":"arn:aws:cloudformation:us-east-1:123456789012:stack/s/1","ResponseURL":"` + responseURL + `",` +
		`"ResourceProperties":{"RoleName":"app","PolicyArn":"arn:aws:iam::aws:policy/ReadOnlyAccess"}}`
)

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// invoke runs one payload against the simulator, and returns the PUTs and the log.
func invoke(t *testing.T, payload string, environment map[string]string, reply *http.Response) (puts []*http.Request, answers [][]byte, log string) {
	synctest.Test(t, func(t *testing.T) {
		cloud := awssim.New(awssim.Options{})
		defer cloud.Close()
		cloud.DynamoDB.CreateTable("policylatch")
		if _, err := cloud.IAM.Create(awssim.Principal{Kind: awssim.Role, Name: "app"}); err != nil {
			t.Fatal(err)
		}
		cfg := cloud.Config("test")
		simulator := cfg.HTTPClient
		cfg.HTTPClient = &http.Client{Transport: transport(func(r *http.Request) (*http.Response, error) {
			if r.Header.Get("Authorization") != "" {
				return simulator.Do(r)
			}
			var body bytes.Buffer
			if r.Body != nil {
				_, _ = io.Copy(&body, r.Body)
			}
			puts, answers = append(puts, r), append(answers, body.Bytes())
			return reply, nil
		})}
		ctx, cancel := context.WithTimeout(t.Context(), 15*time.Minute)
		defer cancel()
		ctx = lambdacontext.NewContext(ctx, &lambdacontext.LambdaContext{AwsRequestID: "1", InvokedFunctionArn: cloud.Lambda.ARN("policylatch")})
		var logs strings.Builder
		if _, err := New(cfg, func(name string) string { return environment[name] }, &logs).Invoke(ctx, []byte(payload)); err != nil {
			t.Fatal(err)
		}
		log = logs.String()
	})
	return puts, answers, log
}

var (
	installed = map[string]string{"POLICYLATCH_TABLE": "policylatch"}
	taken     = &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}
)

func FuzzEventIsAnswered(f *testing.F) {
	f.Add(createEvent)
	f.Add(`{"requestContext":{"condition":"RetriesExhausted"},"requestPayload":` + createEvent + `}`)
	for _, edit := range [][2]string{
		{`"Create"`, `"Delete","PhysicalResourceId":"pl1-A-0123456789abcdef01234567"`},
		{`"Create"`, `"Update","PhysicalResourceId":"made-up","OldResourceProperties":7`},
		{`"Create"`, `["Create"]`},
		{`"r"`, `"` + strings.Repeat(`\u0001`, 5000) + `"`},
		{`"app"`, `1e999,"ServiceTimeout":"1"`},
		{`"A"`, `"A","PolicyLatchContinuation":{"Hop":99,"Received":"0001-01-01T00:00:00Z"}`},
		{`123456789012`, `999999999999`},
		{`{"RoleName"`, `null,"x":{"RoleName"`},
	} {
		f.Add(strings.Replace(createEvent, edit[0], edit[1], 1))
	}
	f.Add(`[]`)
	f.Fuzz(func(t *testing.T, payload string) {
		event := parseEvent([]byte(payload), time.Now())
		if event.drift {
			t.Skip()
		}
		_, answers, log := invoke(t, payload, installed, taken)
		if strings.Contains(log, `"panic`) {
			t.Fatalf("panicked: %s", log)
		}
		if (responder{}).check(event.responseURL) != nil {
			if len(answers) > 0 {
				t.Fatal("answered a URL that is not S3's")
			}
			return
		}
		var answer cfn.Response
		if len(answers) != 1 || len(answers[0]) > maxAnswer || json.Unmarshal(answers[0], &answer) != nil {
			t.Fatalf("want one answer that fits, got %q\n%s", answers, log)
		}
		if answer.PhysicalResourceID == "" || len(answer.PhysicalResourceID) > maxPhysicalID || answer.Status == cfn.StatusFailed && answer.Reason == "" {
			t.Fatalf("CloudFormation would not take %s", answers[0])
		}
	})
}

func TestAnswerIsSentAsSigned(t *testing.T) {
	for _, url := range []string{responseURL, strings.Replace(responseURL, "%7C", "|", 1)} {
		puts, answers, log := invoke(t, strings.Replace(createEvent, responseURL, url, 1), installed, taken)
		if got := "https://" + puts[0].Host + puts[0].URL.RequestURI(); got != url || puts[0].Header.Get("Content-Type") != "" {
			t.Errorf("sent to %s with headers %v, want %s and no Content-Type", got, puts[0].Header, url)
		}
		if !bytes.Contains(answers[0], []byte(`"SUCCESS"`)) || strings.Contains(log, "secret") {
			t.Errorf("answer %s, log %s", answers[0], log)
		}
	}
}

func TestRedirectIsNotFollowed(t *testing.T) {
	for _, status := range []int{http.StatusFound, http.StatusTemporaryRedirect} {
		redirect := &http.Response{StatusCode: status, Header: http.Header{"Location": {"https://elsewhere.invalid/"}}, Body: http.NoBody}
		if puts, _, log := invoke(t, createEvent, installed, redirect); len(puts) != 1 || !strings.Contains(log, `"Unanswered":[1]`) {
			t.Errorf("status %d: %d requests, log %s", status, len(puts), log)
		}
	}
}

func TestBadSettingsAreAnswered(t *testing.T) {
	for setting, environment := range map[string]map[string]string{
		"POLICYLATCH_TABLE":            {},
		"POLICYLATCH_ALLOWED_POLICIES": {"POLICYLATCH_TABLE": "policylatch", "POLICYLATCH_ALLOWED_POLICIES": "ReadOnlyAccess"},
	} {
		_, answers, _ := invoke(t, createEvent, environment, taken)
		if !bytes.Contains(answers[0], []byte(`"FAILED"`)) || !bytes.Contains(answers[0], []byte(setting)) {
			t.Errorf("want FAILED naming %s, got %s", setting, answers[0])
		}
	}
}

func TestResponseHosts(t *testing.T) {
	r := newResponder(nil, "127.0.0.1")
	for url, want := range map[string]bool{
		"https://b.s3.amazonaws.com/k":                     true,
		"https://b.s3-us-west-2.amazonaws.com/k":           true,
		"https://s3.eu-west-1.amazonaws.com/b/k":           true,
		"https://b.s3.cn-north-1.amazonaws.com.cn/k":       true,
		"https://b.s3-fips.us-gov-west-1.amazonaws.com/k":  true,
		"https://b.s3.us-iso-east-1.c2s.ic.gov/k":          true,
		"https://b.s3.eusc-de-east-1.amazonaws.eu/k":       true,
		"http://127.0.0.1:5000/k":                          true,
		"http://b.s3.amazonaws.com/k":                      false,
		"https://b.s3.amazonaws.com:8443/k":                false,
		"https://b.s3.amazonaws.com.example.invalid/k":     false,
		"https://b.s3.amazonaws.com@example.invalid/k":     false,
		"https://s3.execute-api.us-east-1.amazonaws.com/k": false,
		"https://b.s3-website-us-east-1.amazonaws.com/k":   false,
		"https://my-s3.us-east-1.elb.amazonaws.com/k":      false,
		"http://127.0.0.1.example.invalid/k":               false,
		"https://example.invalid/?b.s3.amazonaws.com":      false,
		"ftp://127.0.0.1/k":                                false,
	} {
		if got := r.check(url) == nil; got != want {
			t.Errorf("%s: accepted is %t, want %t", url, got, want)
		}
	}
}

func TestLongAnswerKeepsWhatMatters(t *testing.T) {
	left := strings.Repeat("arn:aws:iam::aws:policy/"+strings.Repeat("x", 200)+",", 25)
	body := encodeAnswer(parseEvent([]byte(createEvent), time.Now()), owner.Answer{
		PhysicalID: "id", Note: strings.Repeat("é", 5000), Data: map[string]string{"RoleName": "app", props.NotRemoved: left},
	})
	var answer cfn.Response
	if err := json.Unmarshal(body, &answer); err != nil || len(body) > maxAnswer || !utf8.Valid(body) {
		t.Fatalf("%d bytes, %v", len(body), err)
	}
	if answer.PhysicalResourceID != "id" || answer.Data["RoleName"] != "app" || !strings.HasSuffix(answer.Data[props.NotRemoved].(string), "x,and more") {
		t.Errorf("got %+v", answer)
	}
}
