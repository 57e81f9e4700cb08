// Package formats checks that tables stored in each earlier format still open whole.
package formats

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
	"github.com/policylatch/policylatch/internal/store/table"
)

var record = flag.Bool("record", false, "store the current format in testdata, if it is not there yet")

const (
	managed  = "arn:aws:iam::aws:policy/"
	ours     = managed + "AmazonSNSFullAccess"
	found    = managed + "AmazonSQSFullAccess"
	removed  = managed + "AmazonKinesisFullAccess"
	original = managed + "PowerUserAccess"
	boundary = managed + "ReadOnlyAccess"

	// These stand for what differs from one simulated account to the next.
	roleID = "{{role id}}"
	setID  = "{{set id}}"
)

// stored is a table, and the events that made it with the ids that they were given.
type stored struct {
	Items  []map[string]map[string]string
	Events []stacksim.Event
}

// account is as it was before any event.
type account struct {
	*world.World
	roleID, setARN string
}

func newAccount(t *testing.T) account {
	w := world.New(world.Options{})
	t.Cleanup(w.Close)
	role, err := w.Cloud.IAM.Create(awssim.Principal{Kind: awssim.Role, Name: "App"})
	must(t, err)
	setARN, err := w.Cloud.SSO.CreatePermissionSet("Ops")
	must(t, err)
	must(t, w.Cloud.SSO.Assign(setARN, "111111111111"))
	must(t, w.Cloud.IAM.Attach("hand", awssim.Role, "App", found))
	return account{World: w, roleID: role.ID, setARN: setARN}
}

func (a account) setID() string { return a.setARN[strings.Index(a.setARN, "ssoins-"):] }

func (a account) send(t *testing.T, event stacksim.Event) stacksim.Answer {
	t.Helper()
	time.Sleep(2 * time.Minute)
	event.ServiceToken, event.RequestID, event.ResponseURL = a.ServiceToken, "", ""
	exchange, err := a.Engine.Send(event)
	must(t, err)
	answer, err := exchange.Wait(time.Hour)
	if must(t, err); answer.Status != "SUCCESS" {
		t.Fatalf("%s %s: %s", event.RequestType, event.LogicalID, answer.Reason)
	}
	return answer
}

func TestEachStoredFormatOpensWhole(t *testing.T) {
	current := filepath.Join("testdata", fmt.Sprintf("format-%d.json", table.PolicyFormat))
	if _, err := os.Stat(current); err != nil && *record {
		synctest.Test(t, func(t *testing.T) { store(t, current) })
	}
	files, _ := filepath.Glob("testdata/format-*.json")
	if !slices.Contains(files, current) {
		t.Fatalf("%s is missing: run this test with -record", current)
	}
	for _, file := range files {
		t.Run(file, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { open(t, file) }) })
	}
}

func open(t *testing.T, file string) {
	a := newAccount(t)
	must(t, a.Cloud.IAM.Attach("hand", awssim.Role, "App", ours))
	must(t, a.Cloud.IAM.SetBoundary("hand", awssim.Role, "App", boundary))
	must(t, a.Cloud.SSO.Attach("hand", a.setARN, ours))
	events := load(t, a, file)
	time.Sleep(24 * time.Hour)

	for _, event := range events {
		event.RequestType, event.OldResourceProperties = stacksim.Update, event.ResourceProperties
		if event.LogicalID != "Exclusive" && a.send(t, event).PhysicalID != event.PhysicalID {
			t.Errorf("%s was replaced by an Update that changed nothing", event.LogicalID)
		}
	}
	for _, event := range events {
		if role, _ := a.Cloud.IAM.Get(awssim.Role, "App"); event.LogicalID == "Twin" && !slices.Contains(role.Policies, ours) {
			t.Error("the twin's claim was lost")
		}
		if event.LogicalID == "Exclusive" {
			a.Cloud.Stacks.Put(awssim.Stack{ID: event.StackID, Name: "Exclusive", Status: "ROLLBACK_IN_PROGRESS"})
		}
		event.RequestType = stacksim.Delete
		a.send(t, event)
	}

	role, _ := a.Cloud.IAM.Get(awssim.Role, "App")
	if !slices.Equal(role.Policies, []string{removed, found}) || role.Boundary != original {
		t.Errorf("the role has %v and the boundary %q: not as it was before any claim", role.Policies, role.Boundary)
	}
	if set, _ := a.Cloud.SSO.Get(a.setARN); len(set.Policies) > 0 || set.Provisionings == 0 {
		t.Errorf("the permission set has %v after %d provisionings", set.Policies, set.Provisionings)
	}
}

func load(t *testing.T, a account, file string) []stacksim.Event {
	text, err := os.ReadFile(file)
	must(t, err)
	var s stored
	must(t, json.Unmarshal([]byte(strings.NewReplacer(roleID, a.roleID, setID, a.setID()).Replace(string(text))), &s))
	for _, attributes := range s.Items {
		item := table.Item{}
		for name, value := range attributes {
			item[name] = table.String(value["S"])
			if number, ok := value["N"]; ok {
				item[name] = &types.AttributeValueMemberN{Value: number}
			}
		}
		_, err := a.Cloud.DynamoDB.Client().PutItem(t.Context(), &dynamodb.PutItemInput{TableName: aws.String(world.Table), Item: item})
		must(t, err)
	}
	return s.Events
}

func store(t *testing.T, file string) {
	a := newAccount(t)
	must(t, a.Cloud.IAM.Attach("hand", awssim.Role, "App", removed))
	must(t, a.Cloud.IAM.SetBoundary("hand", awssim.Role, "App", original))
	var s stored
	create := func(name, resourceType string, properties map[string]any) {
		event := stacksim.Event{
			RequestType: stacksim.Create, StackID: a.Cloud.Stacks.NewID(name), LogicalID: name,
			ResourceType: "Custom::" + resourceType, ResourceProperties: properties,
		}
		event.PhysicalID = a.send(t, event).PhysicalID
		s.Events = append(s.Events, event)
	}
	create("Both", "RolePolicyAttachment", map[string]any{"RoleName": "App", "PolicyArns": []any{ours, found}})
	create("Twin", "RolePolicyAttachment", map[string]any{"RoleName": "app", "PolicyArn": ours})
	create("Exclusive", "RolePolicyAttachment", map[string]any{"RoleName": "App", "PolicyArns": []any{}, "Exclusive": "true", "Except": found})
	create("Boundary", "PermissionsBoundaryAttachment", map[string]any{"RoleName": "App", "PolicyArn": boundary, "IfAlreadyAttached": "Adopt"})
	create("Set", "PermissionSetPolicyAttachment", map[string]any{"PermissionSetArn": a.setARN, "PolicyArn": ours})

	scan, err := a.Cloud.DynamoDB.Client().Scan(t.Context(), &dynamodb.ScanInput{TableName: aws.String(world.Table)})
	must(t, err)
	for _, item := range scan.Items {
		attributes := map[string]map[string]string{}
		for name, value := range item {
			attributes[name] = map[string]string{"S": table.Text(value)}
			if number, ok := value.(*types.AttributeValueMemberN); ok {
				attributes[name] = map[string]string{"N": number.Value}
			}
		}
		s.Items = append(s.Items, attributes)
	}
	text, err := json.MarshalIndent(s, "", " ")
	must(t, err)
	must(t, os.WriteFile(file, []byte(strings.NewReplacer(a.roleID, roleID, a.setID(), setID).Replace(string(text))+"\n"), 0o644))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
