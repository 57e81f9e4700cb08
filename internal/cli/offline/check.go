package offline

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

const (
	severityError   = "error"
	severityWarning = "warning"
	severityNote    = "note"
)

// finding is one thing wrong with a template.
type finding struct {
	File     string `json:"file"`
	Line     int    `json:"line,omitempty"`
	Severity string `json:"severity"`
	Resource string `json:"resource,omitempty"`
	Message  string `json:"message"`
}

type checkReport struct {
	Templates int       `json:"templates"`
	Resources int       `json:"resources"`
	Errors    int       `json:"errors"`
	Warnings  int       `json:"warnings"`
	Findings  []finding `json:"findings"`
}

// CheckCommand returns the command that validates templates.
func CheckCommand() *cobra.Command {
	var (
		strict     bool
		parameters []string
	)
	cmd := &cobra.Command{
		Use:   "check TEMPLATE...",
		Short: "Validate policylatch's resources in templates, offline",
		Long: `Validate policylatch's resources in YAML or JSON templates with the function's own
parser. It also warns of a native resource that will fight one of them, and of a
Retain policy that would leave a claim behind. It tries the parameters' defaults, and
each way that the conditions can go. Values that only a deploy can tell are passed over.

The exit status is 1 if there is an error, or a warning with --strict.`,
		Example:      "  policylatch check --strict templates/*.yaml",
		Args:         needTemplate,
		SilenceUsage: true,
		RunE: func(cmd *cobra.Command, files []string) error {
			out, err := newOutput(cmd)
			if err != nil {
				return err
			}
			values := map[string]string{}
			for _, parameter := range parameters {
				name, value, err := splitParameter(parameter)
				if err != nil {
					return fmt.Errorf("--parameter %q: %w", parameter, err)
				}
				values[name] = value
			}
			return interruptible(cmd.Context(), func() error { return check(out, files, values, strict) })
		},
	}
	cmd.Flags().BoolVar(&strict, "strict", false, "fail on warnings too")
	cmd.Flags().StringArrayVarP(&parameters, "parameter", "p", nil, "a parameter's value, as `NAME=VALUE`; may be repeated")
	return cmd
}

func needTemplate(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("no template is given; run %s TEMPLATE", cmd.CommandPath())
	}
	return nil
}

func check(out *output, files []string, parameters map[string]string, strict bool) error {
	report := checkReport{Findings: []finding{}}
	var unreadable []error
	unused := maps.Clone(parameters)
	for _, file := range files {
		template, err := load(file)
		if err == nil {
			template, err = expand(template, declaredOf(template, parameters))
		}
		if err != nil {
			unreadable = append(unreadable, err)
			report.add(findingOf(file, err))
			continue
		}
		maps.DeleteFunc(unused, func(name, _ string) bool { return declares(template, name) })
		findings, resources := inspect(template, declaredOf(template, parameters))
		report.Templates++
		report.Resources += resources
		for _, f := range findings {
			report.add(f)
			f.print(out)
		}
	}
	if len(unused) > 0 && len(unreadable) == 0 {
		return undeclared(unused)
	}
	passed := report.Errors == 0 && (!strict || report.Warnings == 0)
	summary := fmt.Sprintf("%s and %s in %s of %s", terminal.Count(report.Errors, "error"), terminal.Count(report.Warnings, "warning"),
		terminal.Count(report.Resources, "policylatch resource"), terminal.Count(report.Templates, "template"))
	if passed {
		out.line(plain, "%s", summary)
	}
	if err := cmp.Or(out.finish(report), errors.Join(unreadable...)); err != nil || passed {
		return err
	}
	return errors.New(summary)
}

func undeclared(parameters map[string]string) error {
	return fmt.Errorf("no template has the parameter %q; check its spelling", slices.Min(slices.Collect(maps.Keys(parameters))))
}

func (r *checkReport) add(f finding) {
	r.Findings = append(r.Findings, f)
	switch f.Severity {
	case severityError:
		r.Errors++
	case severityWarning:
		r.Warnings++
	}
}

func findingOf(file string, err error) finding {
	if fault, ok := errors.AsType[*cfntemplate.Error](err); ok {
		return finding{File: file, Line: fault.Line, Severity: severityError, Message: fault.Message}
	}
	return finding{File: file, Severity: severityError, Message: err.Error()}
}

// print writes the finding as compilers do, so that editors and CI can link to it.
func (f finding) print(out *output) {
	colour, message := yellow, f.Message
	if f.Severity == severityError {
		colour = red
	}
	if f.Resource != "" {
		message = f.Resource + ": " + message
	}
	out.line(colour, "%s:%d: %s: %s", f.File, max(f.Line, 1), f.Severity, message)
}
