package records

import (
	"slices"

	"github.com/policylatch/policylatch/internal/core/owner"
)

// recordV1 is format 1. It differs from format 2 only in its claims, which it
// calls entries, and whose flags have become the statuses of their versions.
type recordV1 struct {
	storedRecord
	Entries []entryV1 `json:"entries"`
}

type entryV1 struct {
	storedClaim
	Versions []struct {
		Seq        int64  `json:"seq"`
		Properties string `json:"properties"`
		Undone     bool   `json:"undone"`
	} `json:"versions"`
	Answered   bool           `json:"answered"`
	Named      bool           `json:"named"`
	RolledBack *storedRelease `json:"rolledBack"`
	Going      *storedRelease `json:"going"`
}

func (old recordV1) upgrade() storedRecord {
	record := old.storedRecord
	for _, entry := range old.Entries {
		claim := entry.storedClaim
		claim.Release = entry.Going
		// Format 1 added an amendment's version only once it had succeeded.
		amending := slices.IndexFunc(record.Attempts, func(a storedAttempt) bool { return a.Claim == claim.ID && a.Amendment != nil && a.Failure == "" })
		for i, version := range entry.Versions {
			status, last := owner.Answered, i == len(entry.Versions)-1 && amending < 0
			switch {
			case !entry.Answered:
				status = owner.Pending
			case version.Undone && (!last || entry.RolledBack != nil):
				status = owner.RolledBack
			case entry.Named:
				status = owner.Acknowledged
			}
			claim.Versions = append(claim.Versions, storedVersion{Seq: version.Seq, Properties: version.Properties, Status: status})
		}
		if amending >= 0 {
			claim.Versions = append(claim.Versions, storedVersion{Seq: record.Attempts[amending].Seq, Status: owner.Pending})
		}
		if entry.RolledBack != nil {
			record.RollbackBegan = entry.RolledBack.ForceSince
		}
		record.Claims = append(record.Claims, claim)
	}
	return record
}
