// Package terminal is what the online and the offline commands' output has in common.
package terminal

import (
	"encoding/json"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"
)

// Is reports whether w is a terminal that takes escape sequences.
func Is(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" //nolint:gosec // A descriptor fits an int.
}

// Coloured reports whether text for w should have colour.
func Coloured(w io.Writer) bool { return Is(w) && os.Getenv("NO_COLOR") == "" }

// WriteJSON writes a result for --output json.
func WriteJSON(w io.Writer, result any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}

// Count is a number with its noun: "1 claim", "2 claims".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
