package doctor

import (
	"cmp"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/installs"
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
	// ReconcileSchedule is an expression or "none".
	ReconcileSchedule          string   `json:"reconcileSchedule"`
	ProvisionManagementAccount bool     `json:"provisionManagementAccount"`
	AllowInlineDeletion        bool     `json:"allowInlineDeletion"`
	Checks                     []Result `json:"checks"`
}

// AllowLists are ARN patterns. An empty list allows nothing, and "*" everything.
// One that is not valid has its entries as they were given.
type AllowLists struct {
	Policies   []string `json:"policies"`
	Targets    []string `json:"targets"`
	Boundaries []string `json:"boundaries"`
	Removals   []string `json:"removals"`
	// Assignments are entries of the form SET:PRINCIPAL:PLACE.
	Assignments []string `json:"assignments"`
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
	// brief replaces the message in text, where a "Not checked" line has it.
	brief string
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
	in, limits := e.install, asGiven(e.install)
	return &Report{
		CommandVersion: version.Version, Account: in.Account, Partition: in.Partition, Region: in.Region,
		ProvisionManagementAccount: in.Getenv("POLICYLATCH_PROVISION_MANAGEMENT_ACCOUNT") == "true",
		AllowInlineDeletion:        in.Getenv("POLICYLATCH_ALLOW_INLINE_DELETION") == "true",
		ReconcileSchedule:          scheduleOf(in), Version: in.Version, Format: in.Format, Table: in.TableARN,
		AllowLists:           AllowLists{patterns(limits.Policies), patterns(limits.Targets), patterns(limits.Boundaries), patterns(limits.Removals), allowedAssignments(in)},
		IdentityCenterRegion: cmp.Or(in.IdentityCenterRegion(), "none"), SkipAccounts: append([]string{}, limits.SkipAccounts...),
	}
}

func patterns(list attach.AllowList) []string {
	if list.Unlimited {
		return []string{"*"}
	}
	return append([]string{}, list.Patterns...)
}

// asGiven reads each setting alone, so that one that is not valid does not hide the others.
func asGiven(in installs.Install) attach.Limits {
	read := func(variable string) attach.Limits {
		limits, err := attach.ReadLimits(func(name string) string { return map[string]string{variable: in.Getenv(variable)}[name] })
		if err != nil {
			entries := strings.FieldsFunc(in.Getenv(variable), func(r rune) bool { return r == ',' || r == ' ' })
			list := attach.AllowList{Patterns: entries}
			return attach.Limits{Policies: list, Targets: list, Boundaries: list, Removals: list, SkipAccounts: entries}
		}
		return limits
	}
	return attach.Limits{
		Policies: read("POLICYLATCH_ALLOWED_POLICIES").Policies, Targets: read("POLICYLATCH_ALLOWED_TARGETS").Targets,
		Boundaries: read("POLICYLATCH_ALLOWED_BOUNDARIES").Boundaries, Removals: read("POLICYLATCH_ALLOWED_REMOVALS").Removals,
		SkipAccounts: read("POLICYLATCH_SKIP_ACCOUNTS").SkipAccounts,
	}
}

// allowedAssignments is the entries as they were given, valid or not.
func allowedAssignments(in installs.Install) []string {
	entries := []string{}
	for entry := range strings.SplitSeq(in.Getenv("POLICYLATCH_ALLOWED_ASSIGNMENTS"), ",") {
		if entry = strings.TrimSpace(entry); entry != "" && !strings.EqualFold(entry, "none") {
			entries = append(entries, entry)
		}
	}
	return entries
}
