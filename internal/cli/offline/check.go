package offline

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

const (
	severityError   = "error"
	severityWarning = "warning"
	severityNote    = "note"
)

// notChecked begins a finding about what could not be followed.
const notChecked = "not checked: "

// finding is one thing wrong with a template.
type finding struct {
	File     string `json:"file"`
	Line     int    `json:"line,omitempty"`
	Severity string `json:"severity"`
	Resource string `json:"resource,omitempty"`
	Message  string `json:"message"`

	// kind is the same for findings that differ only in their names.
	kind string
	// blocks marks an error that fails a real deploy, and that the simulator would not notice.
	blocks bool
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
		strict    bool
		arguments []string
	)
	cmd := &cobra.Command{
		Use:   "check TEMPLATE...",
		Short: "Validate policylatch's resources in templates, offline",
		Long: `Validate policylatch's resources with the function's own parser, and against the
provider's allow-lists if they are given. A TEMPLATE is a YAML or JSON file, or a folder
that cdk synth wrote; local nested stacks and stack sets are followed.

It also warns of a native resource that will fight one of them, a missing dependency, a
policy's name that looks mistaken, and a Retain policy that would leave a claim behind.
It tries the parameters' defaults, and each way that the conditions can go. Values that
only a deploy can tell are passed over, and so is the rest of the template.

The exit status is 1 if there is an error, or a warning with --strict.`,
		Example:      "  policylatch check --strict templates/*.yaml\n  policylatch check --provider doctor.json cdk.out",
		Args:         needTemplate,
		SilenceUsage: true,
	}
	cmd.Flags().BoolVar(&strict, "strict", false, "fail on warnings too")
	cmd.Flags().StringArrayVarP(&arguments, parameterArgument, "p", nil, parameterUsage)
	return running(cmd, func(out *output, provider install, paths []string) error {
		given, err := readParameters(parameterArgument, arguments)
		if err != nil {
			return err
		}
		return check(out, provider, paths, given, strict)
	})
}

func needTemplate(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("no template is given; run %s TEMPLATE", cmd.CommandPath())
	}
	return nil
}

func check(out *output, provider install, paths []string, given *parameters, strict bool) error {
	report := checkReport{Findings: []finding{}}
	var (
		unreadable []error
		all        []*stack
		// A file may be nested more than once, and be given by itself as well.
		reported = map[finding]bool{}
	)
	for _, path := range paths {
		stacks, err := load(path, "", given.values)
		if err != nil {
			unreadable = append(unreadable, err)
			report.add(findingOf(path, err))
			continue
		}
		for _, s := range stacks {
			in := inspect(s, provider, anyDeploy)
			if _, applies := provider.in(s.Account); !applies && in.resources > 0 {
				in.add(finding{File: s.Template.File, Severity: severityNote, Message: notChecked + otherLimits(s.Account)})
			}
			report.Templates++
			report.Resources += in.resources
			for _, f := range in.findings {
				if !reported[f] {
					reported[f] = true
					report.add(f)
					f.print(out)
				}
			}
		}
		all = append(all, stacks...)
	}
	if len(unreadable) == 0 {
		if err := given.checkUsed(out, all); err != nil {
			return err
		}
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

func otherLimits(account string) string {
	return "the allow-lists of account " + account + " (--provider describes another)"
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

// text is the finding without its place in a file.
func (f finding) text() string {
	if f.Resource == "" {
		return f.Message
	}
	return f.Resource + ": " + f.Message
}

func (f finding) Error() string { return fmt.Sprintf("%s:%d: %s", f.File, max(f.Line, 1), f.text()) }

// print writes the finding as compilers do, so that editors and CI can link to it.
func (f finding) print(out *output) {
	colour := yellow
	if f.Severity == severityError {
		colour = red
	}
	out.line(colour, "%s:%d: %s: %s", f.File, max(f.Line, 1), f.Severity, f.text())
}
