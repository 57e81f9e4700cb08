package targets

import "github.com/policylatch/policylatch/internal/core/attach"

// Holders is the principals that readings of IAM's list have shown to have one policy.
type Holders struct {
	// Principals has each of them once.
	Principals []attach.Target
	// Paged says that a reading took several pages, and Repeated that one such showed a principal twice.
	Paged, Repeated bool
}

// Add takes one reading of the list.
func (h *Holders) Add(listed []attach.Target, paged bool) {
	known, inThisReading := map[string]bool{}, map[string]bool{}
	for _, principal := range h.Principals {
		known[principal.Key()] = true
	}
	for _, principal := range listed {
		key := principal.Key()
		if !known[key] {
			h.Principals = append(h.Principals, principal)
		}
		h.Repeated = h.Repeated || paged && inThisReading[key]
		known[key], inThisReading[key] = true, true
	}
	h.Paged = h.Paged || paged
}
