package terminal_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/policylatch/policylatch/internal/cli/terminal"
)

func TestJSONSpellsOutDirectionControlsAndKeepsItsValue(t *testing.T) {
	const name = "Read\u202eOnly"
	var written strings.Builder
	if err := terminal.WriteJSON(&written, name); err != nil {
		t.Fatal(err)
	}
	var read string
	if err := json.Unmarshal([]byte(written.String()), &read); err != nil || read != name || written.String() != `"Read\u202eOnly"`+"\n" {
		t.Errorf("wrote %s, which reads as %q (%v)", written.String(), read, err)
	}
}
