package assign

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// maxListed bounds each list in a report. The history has them whole.
const maxListed = 10

// Report is what a request has to tell.
type Report struct {
	// Failure is empty on success.
	Failure string `json:"-"`
	// Skipped says that the request left a rule alone, because somebody else is changing it.
	Skipped bool `json:"-"`
	// Changes counts the assignments that were created or deleted.
	Changes int `json:"changes,omitempty"`
	// Kept have outlived their last rule, Stayed could not be deleted, NotRestored could
	// not be put back, and Left are unclaimed ones that the allow-lists do not let us delete.
	Kept        List `json:"kept,omitzero"`
	Stayed      List `json:"stayed,omitzero"`
	NotRestored List `json:"notRestored,omitzero"`
	Left        List `json:"left,omitzero"`
}

// Add takes in another report. The first failure stands.
func (r *Report) Add(other Report) {
	r.Failure, r.Skipped, r.Changes = cmp.Or(r.Failure, other.Failure), r.Skipped || other.Skipped, r.Changes+other.Changes
	r.Kept.merge(other.Kept)
	r.Stayed.merge(other.Stayed)
	r.NotRestored.merge(other.NotRestored)
	r.Left.merge(other.Left)
}

// Notes are what the user should know although the request succeeded, apart from Left.
func (r Report) Notes() (notes []string) {
	note := func(list List, format string) {
		if list.Len() > 0 {
			notes = append(notes, fmt.Sprintf(format, list))
		}
	}
	note(r.NotRestored, "These assignments could not be put back: %s.")
	note(r.Stayed, "AWS would not delete these assignments, so they may still exist: %s.")
	note(r.Kept, "These assignments stay, because they were there before any rule and IfAlreadyAttached is not Adopt: %s.")
	return notes
}

// List is the first few of some assignments, and how many more there are.
type List struct {
	Items []string `json:"items,omitempty"`
	More  int      `json:"more,omitempty"`
}

// Len counts them all.
func (l List) Len() int { return len(l.Items) + l.More }

// Spelt is the items, and then a count of the others if there are any.
func (l List) Spelt() []string {
	if l.More == 0 {
		return l.Items
	}
	return append(slices.Clip(l.Items), fmt.Sprintf("and %d more", l.More))
}

func (l List) String() string { return strings.Join(l.Spelt(), ", ") }

func (l *List) add(item string) {
	if len(l.Items) < maxListed {
		l.Items = append(slices.Clip(l.Items), item)
	} else {
		l.More++
	}
}

func (l *List) merge(other List) {
	for _, item := range other.Items {
		// A visit that is made again tells the same again.
		if !slices.Contains(l.Items, item) {
			l.add(item)
		}
	}
	l.More += other.More
}
