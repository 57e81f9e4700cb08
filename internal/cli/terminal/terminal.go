// Package terminal is the commands' input and output: pages of text, JSON, progress and consent.
package terminal

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"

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
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(result); err != nil {
		return err
	}
	// In JSON the escape is the same text.
	_, err := io.WriteString(w, EscapeDirection(text.String()))
	return err
}

// EscapeDirection spells out the controls that make text read in another order than it has.
func EscapeDirection(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if unicode.Is(unicode.Bidi_Control, r) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

// Count is a number with its noun: "1 claim", "2 claims".
func Count(n int, noun string) string {
	if stem, ok := strings.CutSuffix(noun, "cy"); ok && n != 1 {
		noun = stem + "cies"
	} else if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// OneLine keeps text from AWS or the table from breaking lines, steering the
// terminal or changing the direction in which a line reads.
func OneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool {
		return r == ' ' || unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
	}), " ")
}

// notText matches what a spreadsheet would take for a formula, a number, a date
// or a truth value. IAM's names may begin with "=", "+", "-", "@" or a digit.
var notText = regexp.MustCompile(`(?i)^([^a-z]|(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/., ]*\d[-/., \d]*$)`)

// AsCell keeps a CSV cell text in a spreadsheet, with an apostrophe if it needs one.
func AsCell(cell string) string {
	if notText.MatchString(cell) {
		return "'" + cell
	}
	return cell
}

// Some names the first few of a kind of thing, and counts the rest.
func Some(names []string, noun string) string {
	const shown = 5
	if names = slices.Compact(slices.Sorted(slices.Values(names))); len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return strings.Join(names[:shown], ", ") + " and " + Count(len(names)-shown, "other "+noun)
}
