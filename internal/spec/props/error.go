package props

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Error is a fault in what a resource declares. Trying again cannot heal it.
type Error struct {
	// Property is the key at fault as the template spells it, or "Type". It may
	// be one that is missing.
	Property string
	// Cause goes on from the property's name; Fix is a sentence of its own.
	// Neither ends with a full stop.
	Cause, Fix string
}

func (e *Error) Error() string {
	property := e.Property
	if !nameAlphabet.MatchString(property) || len(property) > longestQuote {
		property = Quote(property)
	}
	text := property + " " + e.Cause + ". " + e.Fix
	if strings.HasSuffix(text, "?") {
		return text
	}
	return text + "."
}

// Errors are the faults that an error from Parse holds.
func Errors(err error) (faults []*Error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, inner := range joined.Unwrap() {
			faults = append(faults, Errors(inner)...)
		}
	} else if fault, ok := errors.AsType[*Error](err); ok {
		faults = append(faults, fault)
	}
	return faults
}

func refuse(property, fix, cause string, args ...any) *Error {
	return &Error{Property: property, Cause: fmt.Sprintf(cause, args...), Fix: fix}
}

const longestQuote = 120

// Quote makes a user's text fit for a message: short, on one line and in ASCII.
// A long text loses its middle, since an ARN's end says the most.
func Quote(text string) string {
	for keep := longestQuote / 2; ; keep /= 2 {
		short := text
		if len(text) > 2*keep {
			short = text[:keep] + "..." + text[len(text)-keep:]
		}
		if quoted := strconv.QuoteToASCII(short); len(quoted) <= longestQuote+len(`"..."`) {
			return quoted
		}
	}
}

// nearest is the candidate that word is a likely misspelling of, or "".
func nearest(word string, candidates []string) string {
	if len(word) > longestQuote {
		return ""
	}
	word = strings.ToLower(word)
	best, bestDistance := "", max(2, len(strings.TrimPrefix(word, "custom::"))/3)+1
	for _, candidate := range candidates {
		if distance := levenshtein.ComputeDistance(word, strings.ToLower(candidate)); distance < bestDistance {
			best, bestDistance = candidate, distance
		}
	}
	return best
}
