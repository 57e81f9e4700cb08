//go:build e2e

package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

const (
	sns     = " AmazonSNSFullAccess"
	kinesis = " AmazonKinesisFullAccess"
)

// step sends one file of events/.
type step struct {
	file string
	// idFrom is the file whose answer gave this event's PhysicalResourceId.
	idFrom string
	// byHand is a policy that somebody attaches to the role first.
	byHand string
	// failure is part of the reason, if the answer is to be FAILED.
	failure string
	// grants is all that the targets have afterwards.
	grants []string
}

var steps = []step{
	{file: "invalid-create", failure: "PolicyArm"},
	{file: "on-failure", failure: "Lambda"},
	{file: "role-create", grants: []string{"role" + sns}},
	{file: "role-update", idFrom: "role-create", grants: []string{"role" + sns, "role" + kinesis}},
	{file: "role-cleanup", idFrom: "role-create", grants: []string{"role" + kinesis}},
	{file: "policy-create", grants: []string{"role" + kinesis, "user" + kinesis, "group" + kinesis}},
	// The role keeps the policy, which another resource now claims.
	{file: "role-delete", idFrom: "role-update", grants: []string{"role" + kinesis, "user" + kinesis, "group" + kinesis}},
	{file: "user-create", grants: []string{"role" + kinesis, "user" + kinesis, "user" + sns, "group" + kinesis}},
	{file: "policy-delete", idFrom: "policy-create", grants: []string{"user" + kinesis, "user" + sns}},
	{file: "user-delete", idFrom: "user-create"},
	{file: "group-create", grants: []string{"group" + sns}},
	{file: "group-delete", idFrom: "group-create"},
	{file: "permission-set-create", grants: []string{"set" + sns, "set /teams/deploy"}},
	{file: "permission-set-delete", idFrom: "permission-set-create"},
	{file: "boundary-create", grants: []string{"boundary PowerUserAccess"}},
	{file: "boundary-delete", idFrom: "boundary-create"},
	{file: "force-detach-create", byHand: "arn:aws:iam::aws:policy/SecurityAudit", grants: []string{"role SecurityAudit"}},
	{file: "force-detach-delete", idFrom: "force-detach-create"},
}

type answer struct {
	Status, Reason string
	PhysicalID     string `json:"PhysicalResourceId"`
	RequestID      string `json:"RequestId"`
}

func TestEvents(t *testing.T) {
	in := install(t, map[string]string{
		"AllowedPolicies":      "arn:*:iam::aws:policy/AmazonSNS*,arn:*:iam::aws:policy/AmazonKinesis*,arn:*:iam::*:policy/teams/*",
		"AllowedTargets":       "*",
		"AllowedBoundaries":    "arn:*:iam::aws:policy/PowerUserAccess",
		"AllowedRemovals":      "arn:*:iam::aws:policy/SecurityAudit",
		"IdentityCenterRegion": "us-east-1",
	})
	ts := createTargets(t, in)

	ids := map[string]string{}
	// Events are ordered by their URL's signing time, which counts whole seconds.
	signed := time.Now().Add(-time.Duration(len(steps)) * time.Second)
	for _, s := range steps {
		signed = signed.Add(time.Second)
		t.Run(s.file, func(t *testing.T) {
			if s.byHand != "" {
				ts.attachToRole(t, s.byHand)
			}
			object := "responses/" + s.file
			payload, requestID := fillIn(t, s.file, in.presign(t, http.MethodPut, object, signed), ts.stackID, ids[s.idFrom])
			// Lambda may deliver any event twice.
			for delivery := range 2 {
				in.invoke(t, payload)
				var got answer
				must(t, json.Unmarshal(in.s3(t, http.MethodGet, object, nil), &got))
				status := map[bool]string{true: "SUCCESS", false: "FAILED"}[s.failure == ""]
				if got.Status != status || !strings.Contains(got.Reason, s.failure) || got.RequestID != requestID || got.PhysicalID == "" {
					t.Fatalf("got %+v, want %s %s", got, status, s.failure)
				}
				if delivery > 0 && got.PhysicalID != ids[s.file] {
					t.Errorf("the second delivery got the id %s, the first %s", got.PhysicalID, ids[s.file])
				}
				ids[s.file] = got.PhysicalID
				if diff := cmp.Diff(s.grants, ts.grants(t), cmpopts.SortSlices(strings.Compare), cmpopts.EquateEmpty()); diff != "" {
					t.Fatalf("on the targets (-want +got):\n%s", diff)
				}
			}
		})
	}

	t.Run("drift", func(t *testing.T) {
		payload, err := os.ReadFile("../../events/drift.json")
		must(t, err)
		in.invoke(t, payload)
		if !regexp.MustCompile(`"Drift":\[?0\b`).MatchString(in.emulator.log(t)) {
			t.Error("the function did not report that there is no drift")
		}
	})
	t.Run("reconcile", func(t *testing.T) {
		payload, err := os.ReadFile("../../events/reconcile.json")
		must(t, err)
		in.invoke(t, payload)
		if !strings.Contains(in.emulator.log(t), `"ReconcileFailed":[0]`) {
			t.Error("the function did not report a good pass")
		}
	})
	if strings.Contains(in.emulator.log(t), "X-Amz-Signature") {
		t.Error("a ResponseURL was logged")
	}
}

// fillIn reads an event and gives it the values that only a deploy has.
func fillIn(t *testing.T, file, responseURL, stackID, physicalID string) (payload []byte, requestID string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../../events", file+".json"))
	must(t, err)
	var whole map[string]any
	must(t, json.Unmarshal(text, &whole))
	event, wrapped := whole["requestPayload"].(map[string]any)
	if !wrapped {
		event = whole
	}
	event["ResponseURL"], event["StackId"] = responseURL, stackID
	if physicalID != "" {
		event["PhysicalResourceId"] = physicalID
	}
	payload, err = json.Marshal(whole)
	must(t, err)
	return payload, event["RequestId"].(string)
}

func TestEveryEventIsSent(t *testing.T) {
	files, err := filepath.Glob("../../events/*.json")
	must(t, err)
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".json")
		if name != "drift" && name != "reconcile" && !slices.ContainsFunc(steps, func(s step) bool { return s.file == name }) {
			t.Errorf("no step sends %s", file)
		}
	}
}
