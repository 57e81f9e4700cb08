package owner

import (
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/core/attach"
)

const (
	// maxListed bounds each list that an answer carries. The log has them whole.
	maxListed = 25
	// andMore ends a list that was cut there.
	andMore = "and more"
)

// AddListed adds an item to one of a Progress's lists. A list keeps one item
// more than an answer shows, so that the answer can say that it is not whole.
func AddListed(items []string, item string) []string {
	if len(items) > maxListed || slices.Contains(items, item) {
		return items
	}
	return append(items, item)
}

// listed is the items that an answer shows, followed by more if there are others.
func listed(items []string, more string) []string {
	if len(items) > maxListed {
		return append(slices.Clone(items[:maxListed]), more)
	}
	return slices.Clone(items)
}

// leftNotes tells of what should have been detached, and may not be.
func (p Progress) leftNotes() (notes []string) {
	names := func(items []string) string {
		return strings.Join(listed(items, andMore+", which the function's log names"), ", ") + "."
	}
	if len(p.Quarantined) > 0 {
		notes = append(notes, "Left attached, because AWS attaches "+attach.QuarantineName+" when a key has leaked. "+
			"Deal with the leak, and then detach it by hand: "+names(p.Quarantined))
	}
	if len(p.Left) > 0 {
		notes = append(notes, "Left attached, because the provider's allow-lists do not cover removing them: "+names(p.Left))
	}
	return notes
}
