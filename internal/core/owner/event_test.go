package owner

import (
	"strings"
	"testing"

	"github.com/policylatch/policylatch/internal/core/attach"
)

func FuzzPhysicalID(f *testing.F) {
	for _, text := range []string{"Attach", "", "a-b\n", strings.Repeat("x", 300), "pl1-A-0123456789abcdef01234567", "stack-Attach-1A2B3C4D5E6F"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		event := Event{Kind: Create, Key: "0123456789abcdef01234567", Owner: attach.Owner{LogicalID: text}}
		if id := event.ClaimID(); KindOfID(id) != RecordedID || len(id) > 80 {
			t.Errorf("%q is not read back as a short id of a claim", id)
		}
		if id := event.FailedID(false); KindOfID(id) != UnrecordedID {
			t.Errorf("%q is not read back as unrecorded", id)
		}
		if KindOfID(text) != ForeignID && !strings.HasPrefix(text, idPrefix) {
			t.Errorf("%q is taken for one of ours", text)
		}
	})
}
