package handler_test

import (
	"strings"
	"testing"

	"github.com/policylatch/policylatch/internal/sim/world"
)

func TestScheduleRaisesTheAlarmForALostTable(t *testing.T) {
	log, err := scheduled(t, func(w *world.World) error {
		w.Cloud.DynamoDB.DeleteTable(world.Table)
		w.Cloud.DynamoDB.CreateTable(world.Table)
		return nil
	})
	if err != nil || !strings.Contains(log, `"Drift":[1]`) || !strings.Contains(log, `"kind":"lost","target":"role/app"`) {
		t.Errorf("%v\n%s", err, log)
	}
}
