package scenarios

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/policylatch/policylatch/handler"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
	"github.com/policylatch/policylatch/internal/store/table"
	"github.com/policylatch/policylatch/lockddb"
)

// answersOnly stands in for the handler: it says SUCCESS with the given id, and does nothing.
func answersOnly(physicalID string) variants {
	return with(func(s *setup) {
		s.NewHandler = func(config aws.Config, _ func(string) string, _ io.Writer) awssim.Handler {
			return awssim.HandlerFunc(func(ctx context.Context, payload []byte) ([]byte, error) {
				var event stacksim.Event
				_ = json.Unmarshal(payload, &event)
				body, _ := json.Marshal(stacksim.Answer{
					Status: "SUCCESS", PhysicalID: physicalID, StackID: event.StackID, RequestID: event.RequestID, LogicalID: event.LogicalID,
				})
				request, _ := http.NewRequestWithContext(ctx, http.MethodPut, event.ResponseURL, bytes.NewReader(body))
				response, err := config.HTTPClient.Do(request)
				if err != nil {
					return nil, err
				}
				return nil, response.Body.Close()
			})
		}
	})
}

func TestTheChecksCanFail(t *testing.T) {
	const us = world.Function + "/faulty"
	deploy := func(s *story) { s.try("app", resources{"Sns": s.target.gets(sns)}) }
	cases := []struct {
		want  string
		tale  func(*story)
		setup variants
	}{
		{"succeeded before", deploy, answersOnly("id")},
		{"is declared, and not attached", deploy, answersOnly("id")},
		{"invalid PhysicalResourceId", deploy, answersOnly("")},
		{"was provisioned to", func(s *story) {
			s.must(s.Cloud.SSO.Attach(us, s.target.name, sns))
			deploy(s)
		}, with(func(s *setup) { permissionSet[0].edit(s); answersOnly("id")[0].edit(s) })},
		{"is not provisioned to", func(s *story) {
			s.attachByHand(s.target, sns)
			s.must(s.Cloud.SSO.Detach(us, s.target.name, sns))
		}, permissionSet},
		{"is left attached", func(s *story) { s.must(s.Cloud.IAM.Attach(us, awssim.Role, "app", sns)) }, nil},
		{"was there before", func(s *story) {
			s.attachByHand(s.target, sns)
			s.must(s.Cloud.IAM.Detach(us, awssim.Role, "app", sns))
		}, nil},
		{"was there before", func(s *story) {
			s.attachByHand(s.target, sqs)
			s.deploy("app", resources{"Only": s.target.gets(sns).with("Exclusive", true).with("Except", "AmazonSQS*")})
			s.must(s.Cloud.IAM.Detach(us, awssim.Role, "app", sqs))
		}, nil},
		{"declares it before and after", func(s *story) {
			deploy(s)
			s.must(s.Cloud.IAM.Detach(us, awssim.Role, "app", sns))
			s.must(s.Cloud.IAM.Attach(us, awssim.Role, "app", sns))
		}, nil},
		{"leaving none", func(s *story) {
			s.deploy("app", resources{"Cap": {Type: "Custom::PermissionsBoundaryAttachment", Properties: properties{"RoleName": "app", "PolicyArn": sns}}})
			s.must(s.Cloud.IAM.SetBoundary(us, awssim.Role, "app", ""))
			s.must(s.Cloud.IAM.SetBoundary(us, awssim.Role, "app", sns))
		}, nil},
		{"has no answer", func(s *story) {
			s.strike(always, calls("s3"), awssim.Fault{Status: http.StatusForbidden})
			deploy(s)
		}, nil},
		{"a lock is still held", func(s *story) {
			locker, err := lockddb.New(s.Cloud.DynamoDB.Client(), lockddb.Config{Table: world.Table})
			s.must(err)
			lease, _, err := locker.Acquire(s.t.Context(), "some target", "forgetful")
			s.must(err)
			lease.Abandon()
		}, nil},
		{"is in the log", deploy, with(func(s *setup) {
			s.NewHandler = func(config aws.Config, getenv func(string) string, logs io.Writer) awssim.Handler {
				return awssim.HandlerFunc(func(ctx context.Context, payload []byte) ([]byte, error) {
					_, _ = fmt.Fprintf(logs, "%s\n", payload)
					return handler.New(config, getenv, logs).Invoke(ctx, payload)
				})
			}
		})},
		{"is in the table", func(s *story) {
			deploy(s)
			item := table.Key("leak", s.Engine.Exchanges()[0].ResponseURL)
			_, err := s.Cloud.DynamoDB.Client().PutItem(s.t.Context(), &dynamodb.PutItemInput{TableName: aws.String(world.Table), Item: item})
			s.must(err)
		}, nil},
		{"another host", func(s *story) {
			// The simulator's client is in memory: it records the URL and opens no socket.
			request, _ := http.NewRequestWithContext(s.t.Context(), http.MethodGet, "https://elsewhere.invalid/", nil)
			if response, err := s.Cloud.Config(us).HTTPClient.Do(request); err == nil {
				_ = response.Body.Close()
			}
		}, nil},
	}
	for _, c := range cases {
		t.Run(c.want, func(t *testing.T) {
			var reports []string
			listen := with(func(s *setup) { s.report = func(text string) { reports = append(reports, text) } })
			if c.setup == nil {
				c.setup = with(func(*setup) {})
			}
			tell(t, c.tale, c.setup, listen)
			if all := strings.Join(reports, "\n"); !strings.Contains(all, c.want) {
				t.Errorf("no check said %q; they said:\n%s", c.want, all)
			}
		})
	}
}

func TestTheRolesPolicyIsEnforced(t *testing.T) {
	tell(t, func(s *story) {
		s.Setenv("POLICYLATCH_ALLOWED_POLICIES", "*")
		s.deployFails("app", resources{"Admin": s.target.gets(admin)}, "AccessDenied")
	}, provider("AllowedPolicies", sns), provider("AllowedRemovals", "none"))
}
