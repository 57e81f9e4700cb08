package diff

import (
	"regexp"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/command"
	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/cli/terminal"
)

type diffReport struct {
	Simulated bool           `json:"simulated"`
	Targets   []targetChange `json:"targets"`
	Warnings  []remark       `json:"warnings"`
	// Errors say why the deploy would fail. An account that has one has no targets or warnings.
	Errors      []remark `json:"errors"`
	NotAnalysed []string `json:"notAnalysed"`

	// guesses name the values for which a simulation had stand-ins.
	guesses []string
}

// remark is a warning or an error.
type remark struct {
	Kind       string `json:"kind"`
	Place      string `json:"place,omitempty"`
	Stack      string `json:"stack,omitempty"`
	Resource   string `json:"resource,omitempty"`
	Target     string `json:"target,omitempty"`
	Policy     string `json:"policy,omitempty"`
	Assignment string `json:"assignment,omitempty"`
	// When is empty for what happens with the defaults.
	When    string `json:"when,omitempty"`
	Message string `json:"message"`
}

// add takes in the report of one account.
func (r *diffReport) add(place string, part diffReport) {
	for _, change := range part.Targets {
		change.Place = place
		r.Targets = append(r.Targets, change)
	}
	placed := func(remarks []remark) []remark {
		for i := range remarks {
			remarks[i].Place = place
		}
		return remarks
	}
	r.Warnings, r.Errors = append(r.Warnings, placed(part.Warnings)...), append(r.Errors, placed(part.Errors)...)
	r.NotAnalysed = offline.SortedSet(append(r.NotAnalysed, part.NotAnalysed...))
}

func (r *diffReport) exit() error {
	switch {
	case len(r.Errors) > 0:
		return command.Failed
	case len(r.Targets)+len(r.Warnings)+len(r.NotAnalysed) > 0:
		return command.Findings
	}
	return nil
}

func (r *diffReport) write(out *offline.Output) error {
	r.Simulated = true
	// In JSON an empty list is [], never null.
	r.Targets, r.NotAnalysed = append([]targetChange{}, r.Targets...), append([]string{}, r.NotAnalysed...)
	r.Warnings, r.Errors = append([]remark{}, r.Warnings...), append([]remark{}, r.Errors...)
	if out.Format == "markdown" {
		r.writeMarkdown(out)
	} else {
		r.writeText(out)
	}
	return out.Finish(r)
}

func (r *diffReport) summary() string {
	summary := "No change of access"
	switch {
	case len(r.Errors) > 0 && (r.Errors[0].Kind == "input" || r.Errors[0].Kind == "old"):
		return "The change could not be compared"
	case len(r.Errors) > 0:
		return "The deploy would fail, with " + terminal.Count(len(r.Errors), "error") + " (simulated)"
	case len(r.Targets) > 0:
		targets := map[[2]string]bool{}
		for _, change := range r.Targets {
			targets[[2]string{change.Place, change.Target}] = true
		}
		summary = "Access changes on " + terminal.Count(len(targets), "target")
	case len(r.NotAnalysed) > 0:
		summary = "No change in what was analysed"
	}
	if len(r.Warnings) > 0 {
		summary += ", with " + terminal.Count(len(r.Warnings), "warning")
	}
	return summary + " (simulated)"
}

func (r remark) text() string {
	text := r.Message
	if r.When != "" {
		text = "when " + r.When + ": " + text
	}
	if r.Place != "" {
		text = r.Place + ": " + text
	}
	return text
}

func (r *diffReport) writeText(out *offline.Output) {
	for _, change := range r.Targets {
		out.Line(offline.Bold, "%s", change.heading())
		for _, line := range change.lines() {
			out.Line(map[byte]offline.Style{'+': offline.Green, '-': offline.Red, ' ': offline.Faint}[line[0]], "  %s", line)
		}
	}
	if len(r.Targets) > 0 {
		out.Line(offline.Plain, "")
	}
	for _, failure := range r.Errors {
		out.Line(offline.Red, "error: %s", failure.text())
	}
	for _, warning := range r.Warnings {
		out.Line(offline.Yellow, "warning: %s", warning.text())
	}
	for _, part := range r.NotAnalysed {
		out.Line(offline.Yellow, "not analysed: %s", part)
	}
	out.Line(offline.Plain, "%s.", r.summary())
}

func (r *diffReport) writeMarkdown(out *offline.Output) {
	out.Line(offline.Plain, "### policylatch: %s", r.summary())
	var lines []string
	for _, change := range r.Targets {
		// The heading's own beginning keeps a name from passing for a sign.
		lines = append(append(lines, "@@ "+change.heading()+" @@"), change.lines()...)
	}
	if len(lines) > 0 {
		fence := fenceFor(strings.Join(lines, " "), 3)
		for _, line := range slices.Concat([]string{"", fence + "diff"}, lines, []string{fence}) {
			out.Line(offline.Plain, "%s", line)
		}
	}
	if len(r.Errors)+len(r.Warnings)+len(r.NotAnalysed) > 0 {
		out.Line(offline.Plain, "")
	}
	for _, failure := range r.Errors {
		out.Line(offline.Plain, "- **Error:** %s", asMarkdown(failure.text()))
	}
	for _, warning := range r.Warnings {
		out.Line(offline.Plain, "- **Warning:** %s", asMarkdown(warning.text()))
	}
	for _, part := range r.NotAnalysed {
		out.Line(offline.Plain, "- **Not analysed:** %s", asMarkdown(part))
	}
}

var (
	backticks = regexp.MustCompile("`+")
	// prose is a word that no Markdown reader takes for markup, a link, a mention or an emoji.
	prose = regexp.MustCompile(`^([A-Za-z]+('s)?|\d+)$`)
	// punctuated takes a sentence's punctuation off a word.
	punctuated = regexp.MustCompile(`^(\(?)(.*?)(\)?[.,;:?]?)$`)
)

// fenceFor is a run of backticks that is longer than any in the text.
func fenceFor(text string, least int) string {
	for _, run := range backticks.FindAllString(text, -1) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}

// asMarkdown puts each word that is not plain prose in a code span. A backslash would not do: a
// pull request still makes a mention of \@name, and a link of an address.
func asMarkdown(text string) string {
	words := strings.Fields(offline.OneLine(text))
	for i, word := range words {
		parts := punctuated.FindStringSubmatch(word)
		if core := parts[2]; core != "" && !prose.MatchString(core) {
			fence := fenceFor(core, 1)
			padding := strings.Repeat(" ", min(1, len(fence)-1)) // It parts the fence from a backtick in the word.
			words[i] = parts[1] + fence + padding + core + padding + fence + parts[3]
		}
	}
	return strings.Join(words, " ")
}
