package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/policylatch/policylatch/internal/aws/metrics"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

func loadTemplate(t *testing.T) *cfntemplate.Template {
	t.Helper()
	template, err := cfntemplate.Load("../../template.yaml")
	must(t, err)
	return template
}

func TestAlarmsWatchTheFunctionsMetrics(t *testing.T) {
	var watched []metrics.Name
	for _, r := range loadTemplate(t).Resources {
		if r.Properties.Get("Namespace").String() == metrics.Namespace {
			watched = append(watched, metrics.Name(r.Properties.Get("MetricName").String()))
		}
	}
	if want := []metrics.Name{metrics.Unanswered, metrics.UnknownID, metrics.ProvisioningOwed, metrics.NotRestored, metrics.ReconcileFailed,
		metrics.Repaired, metrics.RepairGivenUp, metrics.Drift}; !slices.Equal(watched, want) {
		t.Errorf("the alarms watch %v, want %v", watched, want)
	}
}

func TestScheduleSendsTheDriftEvent(t *testing.T) {
	file, err := os.ReadFile("../../events/drift.json")
	must(t, err)
	input := loadTemplate(t).Resource("DriftRule").Properties.Get("Targets").Items[0].Get("Input").String()
	var want, got any
	must(t, json.Unmarshal(file, &want))
	must(t, json.Unmarshal([]byte(input), &got))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-events/drift.json +schedule):\n%s", diff)
	}
}

func TestTheEventExamplesSendWhatTheScheduleDoes(t *testing.T) {
	want := loadTemplate(t).Resource("ReconcileRule").Properties.Get("Targets").Items[0].Get("Input").String()
	if want != `{"policylatch":"reconcile"}` {
		t.Errorf("the schedule sends %s", want)
	}
	const bus = "arn:aws:events:eu-west-1:222222222222:event-bus/default"
	for _, name := range []string{"repair-at-once", "follow-at-once"} {
		template, err := cfntemplate.Load("../../examples/events/" + name + ".yaml")
		must(t, err)
		for forwardTo, target := range map[string]map[string]any{
			"none": {"Id": "policylatch", "Arn": "arn:aws:lambda:us-east-1:111111111111:function:policylatch", "Input": want},
			bus:    {"Id": "forward", "Arn": bus, "RoleArn": "Forwarder"},
		} {
			e := &cfntemplate.Evaluator{
				Template: template, Parameters: map[string]string{"ForwardTo": forwardTo}, Partition: "aws", AccountID: "111111111111", Region: "us-east-1",
				Resource: func(logicalID, _ string) (any, error) { return logicalID, nil },
			}
			rule, err := e.Properties(template.Resource("Rule"))
			must(t, err)
			if diff := cmp.Diff([]any{target}, rule["Targets"]); diff != "" || rule["Name"] != "policylatch-"+name {
				t.Errorf("%s, named %v, with ForwardTo %s (-want +got):\n%s", name, rule["Name"], forwardTo, diff)
			}
		}
	}
}

func TestInstallGuideListsEveryParameter(t *testing.T) {
	guide, err := os.ReadFile("../../docs/install.md")
	must(t, err)
	for name, parameter := range loadTemplate(t).Root.Get("Parameters").Fields {
		byDefault := "required"
		if value := parameter.Get("Default"); value != nil {
			byDefault = "`" + value.String() + "`"
		}
		if row := fmt.Sprintf("| `%s` | %s |", name, byDefault); !strings.Contains(string(guide), row) {
			t.Errorf("docs/install.md has no row %s", row)
		}
	}
}
