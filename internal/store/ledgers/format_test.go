package ledgers

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/store/table"
)

// fill gives every field a value of its own, so that one which the format forgets is noticed.
func fill(value reflect.Value, n *int) {
	*n++
	switch value.Interface().(type) {
	case time.Time:
		value.Set(reflect.ValueOf(time.UnixMilli(int64(*n)).UTC()))
		return
	case attach.Target:
		value.Set(reflect.ValueOf(attach.Target{Kind: attach.Role, Name: "app"}))
		return
	}
	switch value.Kind() {
	case reflect.String:
		value.SetString(fmt.Sprint("text", *n))
	case reflect.Bool:
		value.SetBool(true)
	case reflect.Int, reflect.Int64:
		value.SetInt(int64(*n))
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(value.Elem(), n)
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(value.Index(0), n)
	case reflect.Map:
		value.Set(reflect.ValueOf(map[string]time.Time{"claim": time.UnixMilli(1).UTC()}))
	case reflect.Struct:
		for field, part := range value.Fields() {
			// These are for the event and the scheduled pass, and never reach a ledger.
			if field.Name != "SettleSeconds" && field.Name != "AutoRepair" {
				fill(part, n)
			}
		}
	}
}

func TestEveryFieldOfALedgerIsStored(t *testing.T) {
	var want ledger.Ledger
	fill(reflect.ValueOf(&want).Elem(), new(0))
	item, err := table.Encode(encodeLedger(&want), 0)
	if err != nil {
		t.Fatal(err)
	}
	got, err := readLedger(item)
	if diff := cmp.Diff(&want, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}

	body, _ := json.Marshal(encodeRequest(want.Jobs[0].Request))
	request, known, err := readRequest(body)
	if diff := cmp.Diff(want.Jobs[0].Request, request); !known || err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestADamagedLedgerIsRefused(t *testing.T) {
	item, _ := table.Encode(document{Target: attach.Target{Kind: attach.Role}, Claims: []storedClaim{{Stack: 7}}}, 0)
	if _, err := readLedger(item); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("got %v", err)
	}
}

func TestARequestOfANewerFormatIsLeftAlone(t *testing.T) {
	if _, known, err := readRequest([]byte(`{"seq":"not a number","v":3}`)); known || err != nil {
		t.Errorf("known is %t, and the error %v", known, err)
	}
}
