//go:build e2e

package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// The ARNs of the account in which install.Site's zero value installs.
const (
	home       = "123456789012"
	iamARN     = "arn:aws:iam::" + home + ":"
	awsPolicy  = "arn:aws:iam::aws:policy/"
	functions  = "arn:aws:lambda:us-east-1:" + home + ":function:"
	tables     = "arn:aws:dynamodb:us-east-1:" + home + ":table/"
	queues     = "arn:aws:sqs:us-east-1:" + home + ":"
	stacks     = "arn:aws:cloudformation:us-east-1:" + home + ":stack/"
	instance   = "arn:aws:sso:::instance/ssoins-1111111111111111"
	sets       = "arn:aws:sso:::permissionSet/ssoins-1111111111111111/"
	allowedSet = sets + "ps-aaaaaaaaaaaaaaaa"
	otherSet   = sets + "ps-0000000000000000"
)

// request is a question for testdata/evaluate.js, with the answer that a test expects.
type request struct {
	Principal, Action string
	// Resource may be left out. The call is then tried on the Samples of each
	// resource type of the action, keyed as in "iam:role".
	Resource        string
	Samples         map[string]string
	ResourceAccount string
	Context         map[string]string
	// Identity is the principal's policy. Without one it is an administrator.
	Identity, ResourcePolicy, SCP json.RawMessage `json:",omitempty"`

	wantAllowed bool
}

// allow and deny take condition keys and their values in turn.
func allow(action, resource string, context ...string) request {
	r := deny(action, resource, context...)
	r.wantAllowed = true
	return r
}

func deny(action, resource string, context ...string) request {
	r := request{Action: action, Resource: resource, Context: map[string]string{}}
	for i := 0; i < len(context); i += 2 {
		r.Context[context[i]] = context[i+1]
	}
	return r
}

// denied and allowed are the same requests with another expected answer.
func denied(requests []request) []request  { return expecting(false, requests) }
func allowed(requests []request) []request { return expecting(true, requests) }

func expecting(allowed bool, requests []request) []request {
	requests = slices.Clone(requests)
	for i := range requests {
		requests[i].wantAllowed = allowed
	}
	return requests
}

// ask gives each request the principal, policies and samples of setting.
func (setting request) ask(requests ...request) (all []request) {
	for _, r := range requests {
		full := setting
		full.Action, full.Resource, full.wantAllowed = r.Action, r.Resource, r.wantAllowed
		full.ResourceAccount = cmp.Or(setting.ResourceAccount, home)
		full.Context = map[string]string{"aws:PrincipalArn": setting.Principal, "aws:SecureTransport": "true", "aws:ViaAWSService": "false"}
		maps.Copy(full.Context, setting.Context)
		maps.Copy(full.Context, r.Context)
		all = append(all, full)
	}
	return all
}

// surprises describes each request that the evaluator decides otherwise than
// expected. A request that it cannot judge is one, and never counts as denied.
func surprises(t *testing.T, requests []request) (found []string) {
	t.Helper()
	input, err := json.Marshal(requests)
	must(t, err)
	modules, err := filepath.Abs("../../.tools/npm/node_modules")
	must(t, err)
	command := exec.Command("node", "testdata/evaluate.js")
	command.Env = append(os.Environ(), "NODE_PATH="+modules+string(os.PathListSeparator)+os.Getenv("NODE_PATH"))
	command.Stdin, command.Stderr = bytes.NewReader(input), os.Stderr
	output, err := command.Output()
	must(t, err)
	var decisions []string
	must(t, json.Unmarshal(output, &decisions))
	if len(requests) == 0 || len(decisions) != len(requests) {
		t.Fatalf("%d decisions for %d requests", len(decisions), len(requests))
	}
	for i, r := range requests {
		if r.wantAllowed && decisions[i] != "Allowed" || !r.wantAllowed && !strings.HasSuffix(decisions[i], "Denied") {
			found = append(found, fmt.Sprintf("%s on %q with %v: %s", r.Action, r.Resource, r.Context, decisions[i]))
		}
	}
	return found
}

func wantDecisions(t *testing.T, requests []request) {
	t.Helper()
	for _, surprise := range surprises(t, requests) {
		t.Error(surprise)
	}
	t.Logf("%d requests were evaluated", len(requests))
}
