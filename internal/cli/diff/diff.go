// Package diff is the command that shows what a change of templates does to access.
package diff

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/policylatch/policylatch/internal/cli/command"
	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/cli/offline/sandbox"
)

// diffFlags are diff's own, as given.
type diffFlags struct{ parameters, oldParameters, with, attach []string }

// Command returns the command that shows what a change does to access.
func Command() *cobra.Command {
	var flags diffFlags
	cmd := &cobra.Command{
		Use:   "diff [STACK=]OLD NEW",
		Short: "Show what a change of templates does to access, offline",
		Long: `Deploy OLD and then NEW on a simulated account, through the real function, and show the
managed policies that each target gains and loses, its boundary, and a permission set's
accounts. Each is a template or a folder that cdk synth wrote; ` + os.DevNull + ` stands for no stack.

It warns of a policy that is off for a moment or that a rollback would lose, a removal that
will not happen, a policy that can arrive before its boundary, and what was not analysed.
It needs no credentials and makes no network call. --output is text, markdown or json.

The exit status is 0 for no change, 2 for a change or a warning, and 1 for an error or
a deploy that would fail.`,
		Example: `  policylatch diff deployed.yaml edited.yaml
  policylatch diff --provider doctor.json --output markdown base/cdk.out cdk.out`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 2 {
				return fmt.Errorf("give two templates or folders; run %s OLD NEW", cmd.CommandPath())
			}
			return nil
		},
		SilenceUsage: true,
	}
	set := cmd.Flags()
	set.StringArrayVarP(&flags.parameters, offline.ParameterFlag, "p", nil, offline.ParameterUsage)
	set.StringArrayVar(&flags.oldParameters, "old-parameter", nil, "as --parameter, for OLD alone: `NAME=VALUE`, or a file that replaces those of --parameter")
	set.StringArrayVar(&flags.with, "with", nil, "another stack that is deployed and does not change, as `[STACK=]TEMPLATE`; may be repeated")
	set.StringArrayVar(&flags.attach, "attach", nil, "what is attached by other means, as `TARGET=POLICY,...`; may be repeated")
	return offline.WithRun(command.WithFormats(cmd, "text", "markdown", "json"), func(out *offline.Output, provider offline.Install, args []string) error {
		report, err := diff(out, provider, flags, args[0], args[1])
		if err != nil {
			if out.Format == "text" {
				return err
			}
			// A workflow posts the document, so it must not be empty.
			report = &diffReport{Errors: []remark{{Kind: "input", Message: err.Error()}}}
			out.Aside("%v", err)
		}
		return cmp.Or(report.write(out), report.exit())
	})
}

func diff(out *offline.Output, provider offline.Install, flags diffFlags, oldPath, newPath string) (*diffReport, error) {
	comparisons, err := readComparisons(out, provider, flags, oldPath, newPath)
	if err != nil {
		return nil, err
	}
	// Each call of the AWS SDK leaves much garbage and little else, so it pays to collect less often.
	defer debug.SetGCPercent(debug.SetGCPercent(300))
	// Each run has a simulated account of its own, so they can share the processors.
	var runs errgroup.Group
	runs.SetLimit(runtime.GOMAXPROCS(0))
	reports := make([]diffReport, 2*len(comparisons))
	for i, c := range comparisons {
		runs.Go(func() error { return offline.InVirtualTime(func() error { return c.deployForward(&reports[2*i]) }) })
		if len(c.toRollBack) > 0 {
			runs.Go(func() error { return offline.InVirtualTime(func() error { return c.rollBackEach(&reports[2*i+1]) }) })
		}
	}
	if err := runs.Wait(); err != nil {
		return nil, err
	}
	report := &diffReport{}
	for i, c := range comparisons {
		if report.add(c.place, reports[2*i]); len(reports[2*i].Errors) == 0 {
			report.add(c.place, reports[2*i+1])
		}
	}
	return report, nil
}

// readComparisons reads every input, and pairs the old stacks with the new in each account.
func readComparisons(out *offline.Output, provider offline.Install, flags diffFlags, oldPath, newPath string) ([]*comparison, error) {
	oldGiven, newGiven, err := flags.readParameters()
	if err != nil {
		return nil, err
	}
	oldName, oldPath := offline.SplitStack(oldPath)
	newName, newPath := offline.SplitStack(newPath)
	if oldName != "" && newName != "" && oldName != newName {
		return nil, fmt.Errorf("OLD is the stack %s and NEW the stack %s; name the stack once, since NEW is an update of OLD", oldName, newName)
	}
	read := func(path, name string, given *offline.Parameters) ([]*offline.Stack, error) {
		if path == os.DevNull {
			return nil, nil
		}
		stacks, err := offline.Load(path, name, given.Values)
		return offline.Deployed(stacks), err
	}
	before, oldErr := read(oldPath, cmp.Or(oldName, newName), oldGiven)
	after, newErr := read(newPath, cmp.Or(oldName, newName), newGiven)
	if err := cmp.Or(newErr, oldErr); err != nil {
		return nil, err
	}
	if len(before) > 0 && len(after) > 0 && before[0].FromCDK != after[0].FromCDK {
		return nil, errors.New("one of OLD and NEW is a template and the other a cloud assembly; give two of a kind")
	}
	var others []*offline.Stack
	for i, argument := range flags.with {
		name, path := offline.SplitStack(argument)
		stacks, err := read(path, cmp.Or(name, fmt.Sprint("other", i+1)), oldGiven)
		if err != nil {
			return nil, err
		}
		others = append(others, stacks...)
	}
	all := slices.Concat(after, before, others)
	every := offline.NewParameters()
	for _, given := range []*offline.Parameters{oldGiven, newGiven} {
		maps.Copy(every.Values, given.Values)
		maps.Copy(every.Files, given.Files)
	}
	if err := every.CheckUsed(out, all); err != nil {
		return nil, err
	}
	var byHand []sandbox.Holdings
	for _, argument := range flags.attach {
		held, err := sandbox.ReadHoldings(argument, false)
		if err != nil {
			return nil, fmt.Errorf("--attach %s: %w", argument, err)
		}
		byHand = append(byHand, held)
	}

	places, labels := offline.PlacesOf(all, provider.Env.Account)
	var comparisons []*comparison
	for _, p := range places {
		here := func(stacks []*offline.Stack) []*offline.Stack {
			return slices.DeleteFunc(slices.Clone(stacks), func(s *offline.Stack) bool { return labels[s] != p.Label })
		}
		var byHandHere []sandbox.Holdings
		if p.Label == offline.UsualPlace(places) {
			byHandHere = byHand
		}
		c, err := newComparison(p, provider, here(others), here(before), here(after), byHandHere)
		if err != nil {
			return nil, err
		}
		comparisons = append(comparisons, c)
	}
	return comparisons, nil
}

// readParameters gives each side its values.
func (f diffFlags) readParameters() (old, next *offline.Parameters, err error) {
	if next, err = offline.ReadParameters(offline.ParameterFlag, f.parameters); err != nil {
		return nil, nil, err
	}
	if old, err = offline.ReadParameters("old-parameter", f.oldParameters); err != nil {
		return nil, nil, err
	}
	for name, value := range next.Values {
		if _, given := old.Values[name]; !given && (next.Files[name] == "" || !old.HasFile) {
			old.Values[name], old.Files[name] = value, next.Files[name]
		}
	}
	for _, name := range next.Previous {
		if value, given := old.Values[name]; given {
			next.Values[name], next.Files[name] = value, old.Files[name]
		}
	}
	return old, next, nil
}
