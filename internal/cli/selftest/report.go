package selftest

import (
	"math"
	"regexp"
	"slices"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/version"
)

// Report is what a run found. It holds no account id, ARN or URL, so it can go into a public bug report.
type Report struct {
	CommandVersion  string        `json:"commandVersion"`
	FunctionVersion string        `json:"functionVersion"`
	Region          string        `json:"region"`
	Stories         []StoryResult `json:"stories"`
	Observations    []Observation `json:"observations"`
	Staleness       Staleness     `json:"staleness"`
	// NotTested names what a run with these options says nothing about.
	NotTested []string `json:"notTested"`
	Removal   Removal  `json:"cleanUp"`
}

// Result is how a story ended.
type Result string

// The results.
const (
	Passed      Result = "passed"
	Failed      Result = "failed"
	NotRun      Result = "not-run"
	NotFinished Result = "not-finished"
)

// StoryResult is how one story ended on one kind of target.
type StoryResult struct {
	Name   string      `json:"name"`
	Target attach.Kind `json:"target"`
	Result Result      `json:"result"`
	Reason string      `json:"reason,omitempty"`
}

// NotObserved is the answer to a question whose story did not get far enough, or was not run.
const NotObserved = "not-observed"

// Observation is what AWS did where its behaviour is unconfirmed.
type Observation struct {
	Name     string `json:"name"`
	Question string `json:"question"`
	Answer   string `json:"answer"`
	Meaning  string `json:"meaning"`
}

// Staleness is what the checks that passed saw. It is a lower bound, since a check
// begins only when its stack is at rest, some time after the change.
type Staleness struct {
	Reads      int `json:"reads"`
	StaleReads int `json:"staleReads"`
	// LongestSeconds is how long after a stack came to rest a read was still stale.
	LongestSeconds float64 `json:"longestSeconds"`
}

// Count is how many stories had the result.
func (r *Report) Count(result Result) (n int) {
	for _, story := range r.Stories {
		if story.Result == result {
			n++
		}
	}
	return n
}

func (p *Plan) report(removal Removal) *Report {
	r := &Report{
		CommandVersion: version.Version, FunctionVersion: redact(p.install.Version), Region: p.install.Region,
		NotTested: p.notTested(), Removal: removal,
	}
	for i, left := range removal.Left {
		removal.Left[i].Reason = p.assigning.withoutNames(left.Reason)
	}
	var seen sampling
	for _, s := range p.storyRuns {
		result := StoryResult{Name: s.name, Target: s.lane.kind, Result: s.result()}
		if result.Result == Failed || result.Result == NotRun {
			result.Reason = redact(p.assigning.withoutNames(s.err.Error()))
		}
		r.Stories = append(r.Stories, result)
		seen.add(s.sampling)
	}
	r.Staleness = Staleness{seen.reads, seen.stale, math.Round(seen.longest.Seconds())}
	asked := questions
	if p.assigning != nil {
		asked = slices.Concat(questions, assignmentQuestions)
	}
	for _, q := range asked {
		o := Observation{q.name, q.text, NotObserved, "Not observed in this run."}
		if i := slices.IndexFunc(p.storyRuns, func(s *storyRun) bool { return s.answers[q] != "" }); i >= 0 {
			o.Answer, o.Meaning = p.storyRuns[i].answers[q], q.meanings[p.storyRuns[i].answers[q]]
		}
		r.Observations = append(r.Observations, o)
	}
	return r
}

func (p *Plan) notTested() (subjects []string) {
	if len(p.options.Stories) > 0 {
		subjects = append(subjects, "the other stories")
	}
	if p.lanes[0].kind != attach.Role {
		subjects = append(subjects, "roles")
	}
	subjects = append(subjects, "users", "groups", "boundaries", "Exclusive", "ForceDetach")
	if p.assigning == nil {
		subjects = append(subjects, "assignments")
	}
	if p.options.PermissionSets {
		return append(subjects, "provisioning to accounts")
	}
	return append(subjects, "policies on permission sets")
}

// redactions take out of AWS's and the function's words what tells of the account or its people.
var redactions = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{regexp.MustCompile(`https?://\S+`), "<url>"},
	{regexp.MustCompile(`arn:[a-z*-]+:[^\s"')\]]*[^\s"')\].,:;]`), "<arn>"},
	{regexp.MustCompile(`\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b`), "<id>"},
	{regexp.MustCompile(`\d{12,}`), "<account>"},
	{regexp.MustCompile(`\b((sso)?ins-[0-9a-z]{16}|ps-[0-9a-z]{16}|o-[0-9a-z]{10,32}|A[A-Z]{3}[A-Z0-9]{16,})\b`), "<id>"},
	{regexp.MustCompile(`[\w+=.-]+@[\w-]+\.[\w.-]*\w`), "<address>"},
	{regexp.MustCompile(`[\w+/=-]{100,}`), "<token>"},
}

func redact(text string) string {
	for _, r := range redactions {
		text = r.pattern.ReplaceAllString(text, r.with)
	}
	return text
}
