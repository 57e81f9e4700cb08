package doctor

import (
	"cmp"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/version"
)

// Report is an install and the results of its checks. The offline commands read
// its JSON for the allow-lists, so the names of its fields must not change.
type Report struct {
	CommandVersion string     `json:"commandVersion"`
	Account        string     `json:"account"`
	Partition      string     `json:"partition"`
	Region         string     `json:"region"`
	Version        string     `json:"version"`
	Format         int        `json:"format"`
	Table          string     `json:"table"`
	AllowLists     AllowLists `json:"allowLists"`
	// IdentityCenterRegion is a region or "none".
	IdentityCenterRegion string   `json:"identityCenterRegion"`
	SkipAccounts         []string `json:"skipAccounts"`
	Checks               []Result `json:"checks"`
}

// AllowLists are ARN patterns. An empty list allows nothing, and "*" everything.
// All are empty if one is not valid, since the function then refuses every event.
type AllowLists struct {
	Policies   []string `json:"policies"`
	Targets    []string `json:"targets"`
	Boundaries []string `json:"boundaries"`
	Removals   []string `json:"removals"`
}

// Status is how a check came out.
type Status string

// The statuses. A note is something to know that may need no change.
const (
	OK      Status = "ok"
	Note    Status = "note"
	Finding Status = "finding"
	NotMade Status = "not-made"
)

// Result is one thing that a check found. A check may have several.
type Result struct {
	Check   string `json:"check"`
	Status  Status `json:"status"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

// Count is how many results have the status.
func (r *Report) Count(status Status) (n int) {
	for _, result := range r.Checks {
		if result.Status == status {
			n++
		}
	}
	return n
}

func (e *examination) describe() *Report {
	in, limits := e.install, e.limits
	return &Report{
		CommandVersion: version.Version, Account: in.Account, Partition: in.Partition, Region: in.Region,
		Version: in.Version, Format: in.Format, Table: in.TableARN,
		AllowLists:           AllowLists{patterns(limits.Policies), patterns(limits.Targets), patterns(limits.Boundaries), patterns(limits.Removals)},
		IdentityCenterRegion: cmp.Or(in.IdentityCenterRegion(), "none"), SkipAccounts: append([]string{}, limits.SkipAccounts...),
	}
}

func patterns(list attach.AllowList) []string {
	if list.Unlimited {
		return []string{"*"}
	}
	return append([]string{}, list.Patterns...)
}
