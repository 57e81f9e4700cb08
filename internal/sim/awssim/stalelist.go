package awssim

import (
	"slices"
	"time"
)

// staleList is a sorted set of strings that can be read as it was earlier. It
// keeps its edits and not its versions, so that a long list is cheap to change.
// A nil list is empty.
type staleList struct {
	items []string
	edits []listEdit
}

type listEdit struct {
	at    time.Time
	item  string
	added bool
}

func (l *staleList) has(item string) bool {
	_, found := slices.BinarySearch(l.now(), item)
	return found
}

// put adds or removes an item, and reports whether that changed the list. At the zero time, it always was so.
func (l *staleList) put(item string, present bool, at time.Time) bool {
	i, found := slices.BinarySearch(l.items, item)
	switch {
	case found == present:
		return false
	case present:
		l.items = slices.Insert(l.items, i, item)
	default:
		l.items = slices.Delete(l.items, i, i+1)
	}
	if !at.IsZero() {
		l.edits = append(l.edits, listEdit{at, item, present})
	}
	return true
}

// now returns the list itself, which the next put changes.
func (l *staleList) now() []string {
	if l == nil {
		return nil
	}
	return l.items
}

// at undoes the edits after t. Like now, it may return the list itself.
func (l *staleList) at(t time.Time) []string {
	if l == nil || len(l.edits) == 0 || !l.edits[len(l.edits)-1].at.After(t) {
		return l.now()
	}
	wasPresent := map[string]bool{}
	for i := len(l.edits) - 1; i >= 0 && l.edits[i].at.After(t); i-- {
		wasPresent[l.edits[i].item] = !l.edits[i].added
	}
	items := slices.DeleteFunc(slices.Clone(l.items), func(item string) bool { _, edited := wasPresent[item]; return edited })
	for item, present := range wasPresent {
		if present {
			items = append(items, item)
		}
	}
	slices.Sort(items)
	return items
}

// staleLists holds a list for each key.
type staleLists map[string]*staleList

func (m staleLists) put(key, item string, present bool, at time.Time) bool {
	if m[key] == nil {
		m[key] = &staleList{}
	}
	return m[key].put(item, present, at)
}
