// Package check is the command that validates templates.
package check

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/cli/offline/inspect"
	"github.com/policylatch/policylatch/internal/cli/terminal"
)

type checkReport struct {
	Templates int               `json:"templates"`
	Resources int               `json:"resources"`
	Errors    int               `json:"errors"`
	Warnings  int               `json:"warnings"`
	Findings  []inspect.Finding `json:"findings"`
}

// Command returns the command that validates templates.
func Command() *cobra.Command {
	var (
		strict    bool
		arguments []string
	)
	cmd := &cobra.Command{
		Use:   "check TEMPLATE...",
		Short: "Validate policylatch's resources in templates, offline",
		Long: `Validate policylatch's resources with the function's own parser, and against the
provider's allow-lists if they are given. A TEMPLATE is a YAML or JSON file, or a folder
that cdk synth wrote; local nested stacks and stack sets are followed.

It also warns of a native resource that will undo one of them, a missing dependency, a
policy's name that looks mistaken, and a Retain policy that would leave a claim behind.
It tries the parameters' defaults, and each way that the conditions can go. Values that
only a deploy can tell are passed over, and so is the rest of the template.

The exit status is 1 if there is an error, or a warning with --strict.`,
		Example:      "  policylatch check --strict templates/*.yaml\n  policylatch check --provider doctor.json cdk.out",
		Args:         offline.NeedTemplate,
		SilenceUsage: true,
	}
	cmd.Flags().BoolVar(&strict, "strict", false, "fail on warnings too")
	cmd.Flags().StringArrayVarP(&arguments, offline.ParameterFlag, "p", nil, offline.ParameterUsage)
	return offline.WithRun(cmd, func(out *offline.Output, provider offline.Install, paths []string) error {
		given, err := offline.ReadParameters(offline.ParameterFlag, arguments)
		if err != nil {
			return err
		}
		return check(out, provider, paths, given, strict)
	})
}

func check(out *offline.Output, provider offline.Install, paths []string, given *offline.Parameters, strict bool) error {
	report := checkReport{Findings: []inspect.Finding{}}
	var (
		unreadable []error
		all        []*offline.Stack
		// A file may be nested more than once, and be given by itself as well.
		reported = map[inspect.Finding]bool{}
	)
	for _, path := range paths {
		stacks, err := offline.Load(path, "", given.Values)
		if err != nil {
			unreadable = append(unreadable, err)
			report.add(inspect.FindingOf(path, err))
			continue
		}
		for _, s := range stacks {
			in := inspect.Stack(s, provider, inspect.AnyDeploy)
			if _, applies := provider.In(s.Account); !applies && in.Resources > 0 {
				in.Findings = append(in.Findings, inspect.Finding{File: s.Template.File, Severity: inspect.Note, Message: inspect.NotChecked + offline.OtherLimits(s.Account)})
			}
			report.Templates++
			report.Resources += in.Resources
			for _, f := range in.Findings {
				if !reported[f] {
					reported[f] = true
					report.add(f)
					printFinding(out, f)
				}
			}
		}
		all = append(all, stacks...)
	}
	if len(unreadable) == 0 {
		if err := given.CheckUsed(out, all); err != nil {
			return err
		}
	}
	passed := report.Errors == 0 && (!strict || report.Warnings == 0)
	summary := fmt.Sprintf("%s and %s in %s of %s", terminal.Count(report.Errors, "error"), terminal.Count(report.Warnings, "warning"),
		terminal.Count(report.Resources, "policylatch resource"), terminal.Count(report.Templates, "template"))
	if passed {
		out.Line(offline.Plain, "%s", summary)
	}
	if err := cmp.Or(out.Finish(report), errors.Join(unreadable...)); err != nil || passed {
		return err
	}
	return errors.New(summary)
}

func (r *checkReport) add(f inspect.Finding) {
	r.Findings = append(r.Findings, f)
	switch f.Severity {
	case inspect.Error:
		r.Errors++
	case inspect.Warning:
		r.Warnings++
	}
}

// printFinding writes a finding as compilers do, so that editors and CI can link to it.
func printFinding(out *offline.Output, f inspect.Finding) {
	colour := offline.Yellow
	if f.Severity == inspect.Error {
		colour = offline.Red
	}
	out.Line(colour, "%s:%d: %s: %s", f.File, max(f.Line, 1), f.Severity, f.Text())
}
