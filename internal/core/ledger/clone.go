package ledger

import (
	"maps"
	"slices"
)

// Clone returns a copy on which requests can be tried out. It shares only what
// is never edited in place.
func (l *Ledger) Clone() *Ledger {
	clone := *l
	clone.Claims, clone.Attachments, clone.Jobs = copies(l.Claims), copies(l.Attachments), copies(l.Jobs)
	clone.Released, clone.Outcomes = maps.Clone(l.Released), slices.Clone(l.Outcomes)
	for _, claim := range clone.Claims {
		claim.Yields, claim.Removed = slices.Clone(claim.Yields), slices.Clone(claim.Removed)
	}
	for _, job := range clone.Jobs {
		job.Marks, job.Unproven = slices.Clone(job.Marks), slices.Clone(job.Unproven)
	}
	return &clone
}

func copies[T any](items []*T) (clones []*T) {
	for _, item := range items {
		clones = append(clones, new(*item))
	}
	return clones
}
