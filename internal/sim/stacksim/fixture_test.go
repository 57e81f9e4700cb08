package stacksim

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

// scripted answers with the property Id as the physical id. A property named
// after the request's type makes it answer "FAILED", or stay "silent".
func scripted(config aws.Config) awssim.Handler {
	return awssim.HandlerFunc(func(ctx context.Context, payload []byte) ([]byte, error) {
		var e Event
		if err := json.Unmarshal(payload, &e); err != nil {
			return nil, err
		}
		status := cmp.Or(text(e.ResourceProperties[string(e.RequestType)]), "SUCCESS")
		if status == "silent" {
			return nil, nil
		}
		body := must(json.Marshal(Answer{
			Status: status, PhysicalID: text(e.ResourceProperties["Id"]), StackID: e.StackID, RequestID: e.RequestID, LogicalID: e.LogicalID,
		}))
		response, err := config.HTTPClient.Do(must(http.NewRequestWithContext(ctx, http.MethodPut, e.ResponseURL, bytes.NewReader(body))))
		if err != nil {
			return nil, err
		}
		return nil, response.Body.Close()
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type fixture struct {
	*testing.T
	*Engine
}

func simulate(t *testing.T, config Config, test func(fixture)) {
	synctest.Test(t, func(t *testing.T) {
		cloud := awssim.New(awssim.Options{})
		defer cloud.Close()
		config.Parameters = map[string]string{"ServiceToken": cloud.Lambda.Register(awssim.Function{Name: "f", New: scripted})}
		test(fixture{t, New(cloud, config)})
	})
}

// custom writes a custom resource's line of a template.
func custom(id, properties string, attributes ...string) string {
	return fmt.Sprintf("%s: {Type: Custom::T, Properties: {ServiceToken: !Ref ServiceToken, %s}, %s}", id, properties, strings.Join(attributes, ", "))
}

func template(resources ...string) *cfntemplate.Template {
	return must(cfntemplate.Parse("t.yaml", []byte("Parameters: {ServiceToken: {Type: String}}\nResources:\n  "+strings.Join(resources, "\n  "))))
}

func (f fixture) deploy(options Options, resources ...string) Result {
	return must(f.Deploy("s", template(resources...), nil, options))
}

var madeUpID = regexp.MustCompile(`s-\w+-[A-Z2-7]{12}`)

// expect checks the final status and the events sent, each as "Type Logical@physical oldId>Id".
func (f fixture) expect(r Result, status string, events ...string) {
	f.Helper()
	var sent []string
	for _, x := range r.Exchanges {
		sent = append(sent, fmt.Sprintf("%s %s@%s %s>%s", x.RequestType, x.LogicalID,
			madeUpID.ReplaceAllString(x.PhysicalID, "made-up"), text(x.OldResourceProperties["Id"]), x.ResourceProperties["Id"]))
	}
	if got, want := strings.Join(sent, "; "), strings.Join(events, "; "); r.Status != status || got != want {
		f.Fatalf("got  %s: %s\nwant %s: %s\n%s", r.Status, got, status, want, r)
	}
}

func (f fixture) equal(got any, want string) {
	f.Helper()
	if fmt.Sprint(got) != want {
		f.Fatalf("got %v, want %s", got, want)
	}
}
