package main

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

// excerpts is the pattern's matches in a page of the manual. There must be some.
func excerpts(t *testing.T, page, pattern string) [][]string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, "docs", page))
	must(t, err)
	matches := regexp.MustCompile(pattern).FindAllStringSubmatch(strings.ReplaceAll(string(text), "\r\n", "\n"), -1)
	if len(matches) == 0 {
		t.Fatalf("%s has nothing like %s", page, pattern)
	}
	return matches
}

func TestTheManualsCommands(t *testing.T) {
	t.Parallel()
	for _, page := range []string{"cli.md", "operations.md"} {
		t.Run(page, func(t *testing.T) {
			a := driftedAccount(t, nil)
			a.stdin = "y\n"
			ran := map[string]bool{}
			// A command has a line of its own, perhaps with its output below, or stands in a sentence.
			for _, match := range excerpts(t, page, "(?m)^policylatch (.+)(?:\n```\n```text\n([^`]*))?|`policylatch ([^`]+)`") {
				line, shown := match[1]+match[3], match[2]
				if ran[line] {
					continue
				}
				ran[line] = true
				o := a.run(strings.NewReplacer("'", "", "TARGET", "role/builder").Replace(line))
				if o.code != 0 && o.code != 2 || o.stdout == "" || shown != "" && steady(o.stdout) != shown {
					t.Errorf("%s: got %+v, want %q", line, o, shown)
				}
				if strings.HasPrefix(line, "repair") {
					a.age(role("ecsTaskRole"), role("builder"))
				}
			}
		})
	}
}

// asFunction sends the command's calls on as a function's, since those are the
// ones that the simulator holds to a policy.
func (a *account) asFunction() {
	configs := make(chan aws.Config, 1)
	a.Cloud.Lambda.Register(awssim.Function{Name: "reader", New: func(config aws.Config) awssim.Handler {
		configs <- config
		return awssim.HandlerFunc(func(ctx context.Context, _ []byte) ([]byte, error) { <-ctx.Done(); return nil, nil })
	}})
	must(a.t, a.Cloud.Lambda.Invoke("reader", []byte("{}")))
	config := <-configs
	simulator, err := url.Parse(*config.BaseEndpoint)
	must(a.t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.RequestURI, r.URL.Scheme, r.URL.Host = "", simulator.Scheme, simulator.Host
		reply, err := config.HTTPClient.Do(r)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		defer reply.Body.Close()
		for name, values := range reply.Header {
			w.Header()[name] = values
		}
		w.WriteHeader(reply.StatusCode)
		_, _ = io.Copy(w, reply.Body)
	}))
	a.t.Cleanup(server.Close)
	setting("AWS_ENDPOINT_URL=" + server.URL)(a)
}

func TestTheManualsPolicyIsJustEnough(t *testing.T) {
	a := cleanAccount(t, nil)
	// With a user to read and a name to look up, every action is of use.
	a.deploy("named", "Resources: {A: {Type: 'Custom::UserPolicyAttachment', Properties: {ServiceToken: x, UserName: intern, PolicyArn: IAMReadOnlyAccess}}}")
	a.Setenv("POLICYLATCH_ALLOWED_ASSIGNMENTS", "*")
	a.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.AssignmentTime = time.Millisecond })
	a.Cloud.Directory.AddGroup("sre", a.Cloud.Directory.AddUser("ana"))
	a.Cloud.Org.AddAccount("payments", "Root/Prod")
	a.deploy("rule", "Resources: {A: {Type: 'Custom::PermissionSetAssignment', Properties: "+
		"{ServiceToken: x, PermissionSets: [Developers], Groups: [sre], Users: [ana], OrganizationalUnits: [Root/Prod]}}}")
	a.Cloud.Org.AddAccount("new", "Root/Prod")
	a.asFunction()
	whole := []byte(excerpts(t, "policies/read.json", "(?s).+")[0][0])
	var policy struct {
		Version   string
		Statement []map[string]any
	}
	must(t, json.Unmarshal(whole, &policy))
	// Each command gets only the statements whose Sid names it.
	run := func(line string) {
		name, own := strings.Fields(line)[0], policy
		own.Statement = slices.DeleteFunc(slices.Clone(policy.Statement), func(statement map[string]any) bool {
			sid := strings.ToLower(statement["Sid"].(string))
			return !strings.HasPrefix(sid, "all") && !strings.Contains(sid, name)
		})
		text, err := json.Marshal(own)
		must(t, err, a.Cloud.Enforce(text))
		if o := a.run(line); o.code == 1 {
			t.Errorf("%s: %+v", line, o)
		}
	}
	for _, line := range []string{
		"status", "drift", "why role/ecsTaskRole AmazonSQSFullAccess", "history permission-set/Developers", "audit ReadOnlyAccess IAMFullAccess", "import *",
		"import --assignments *",
	} {
		run(line)
	}
	// Only the search for lost claims looks up the names in a resource's properties.
	a.loseTable()
	run("drift role/builder")

	used := map[string]bool{}
	for _, call := range a.Cloud.Calls() {
		if call.Function == "reader" {
			used[call.Service+":"+call.Operation] = true
		}
		if strings.HasPrefix(call.Outcome, "AccessDenied") {
			t.Errorf("denied: %s", call)
		}
	}
	for _, action := range regexp.MustCompile(`"([a-z]+:[A-Z]\w+)"`).FindAllStringSubmatch(string(whole), -1) {
		if !used[action[1]] {
			t.Errorf("nothing uses %s", action[1])
		}
	}
	if o := a.run("repair --yes role/builder"); o.code != 1 || !strings.Contains(o.stderr, "dynamodb:PutItem") {
		t.Errorf("repair: %+v", o)
	}
}

// inVirtualTime runs a story in an account that has the role app and the permission set Developers.
func inVirtualTime(t *testing.T, story func(t *testing.T, w *world.World, deploy func(stack, properties string) bool)) {
	synctest.Test(t, func(t *testing.T) {
		w := world.New(world.Options{})
		defer w.Close()
		_, err1 := w.Cloud.IAM.Create(awssim.Principal{Kind: awssim.Role, Name: "app"})
		_, err2 := w.Cloud.SSO.CreatePermissionSet("Developers")
		must(t, err1, err2)
		story(t, w, func(stack, properties string) bool {
			kind := map[bool]string{false: "Role", true: "PermissionSet"}[strings.Contains(properties, "PermissionSet")]
			result, err := w.Deploy(stack, "Resources: {A: {Type: 'Custom::"+kind+"PolicyAttachment', Properties: {ServiceToken: x, "+properties+"}}}", nil, stacksim.Options{})
			must(t, err)
			return result.OK()
		})
	})
}

func TestTheManualsDenialStopsAllChanges(t *testing.T) {
	denial := excerpts(t, "operations.md", `--policy-document '([^']+)'`)[0][1]
	inVirtualTime(t, func(t *testing.T, w *world.World, deploy func(string, string) bool) {
		if !deploy("before", "RoleName: app, PolicyArn: ReadOnlyAccess") {
			t.Fatal(w.Logs())
		}
		must(t, w.Cloud.Enforce([]byte(strings.Replace(denial, `"Statement": [`, `"Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"},`, 1))))
		w.Cloud.Observe(func(change awssim.Change) { t.Errorf("changed: %+v", change) })
		deleted, err := w.Delete("before")
		must(t, err)
		if deleted.OK() || deploy("role", "RoleName: app, PolicyArn: SecurityAudit") || deploy("set", "PermissionSetName: Developers, PolicyArn: SecurityAudit") {
			t.Error("a deploy succeeded")
		}
		for _, exchange := range w.Engine.Exchanges() {
			if len(exchange.Answers()) == 0 {
				t.Errorf("no answer to %s", exchange.Payload)
			}
		}
	})
}

func TestANewTriggerMakesALostClaimAgain(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, w *world.World, deploy func(string, string) bool) {
		ok := deploy("kept", "RoleName: app, PolicyArn: ReadOnlyAccess") && deploy("adopted", "RoleName: app, PolicyArn: SecurityAudit")
		time.Sleep(time.Hour)
		w.Cloud.DynamoDB.DeleteTable(world.Table)
		w.Cloud.DynamoDB.CreateTable(world.Table)
		ok = ok && deploy("kept", "RoleName: app, PolicyArn: ReadOnlyAccess, Trigger: again") &&
			deploy("adopted", "RoleName: app, PolicyArn: SecurityAudit, Trigger: again, IfAlreadyAttached: Adopt")
		if attached := w.Cloud.IAM.Attached(awssim.Role, "app"); !ok || len(attached) != 2 {
			t.Fatalf("attached: %v\n%s", attached, w.Logs())
		}
		_, err1 := w.Delete("kept")
		_, err2 := w.Delete("adopted")
		must(t, err1, err2)
		if attached := w.Cloud.IAM.Attached(awssim.Role, "app"); !slices.Equal(attached, []string{managed + "ReadOnlyAccess"}) {
			t.Errorf("attached: %v", attached)
		}
	})
}
