// Package diff is the command that shows what a change of templates does to access.
package diff

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/cli/command"
	"github.com/policylatch/policylatch/internal/cli/diff/declared"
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
		Long: `Show what each role, user, group and permission set gains and loses: managed policies,
its boundary, statements, memberships and assignments. OLD and NEW are each a template or
a folder that cdk synth wrote; ` + os.DevNull + ` stands for no stack.

A parameter that is not given may take any of its values, and the region may be any region.
A change is shown with the condition under which it happens. Whatever else differs, and
may bear on access, is named as not analysed.

The change is also deployed on a simulated account, through the real function, to warn of
a policy that is off for a moment or that a rollback would lose, and of a removal that will
not happen. It needs no credentials and makes no network call.

The exit status is 0 if access is the same in every case, 2 for a change, a warning or
something not analysed, and 1 for an error or a deploy that would fail.`,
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
	accounts, err := readAccounts(out, provider, flags, oldPath, newPath)
	if err != nil {
		return nil, err
	}
	simulate(accounts)
	report := &diffReport{}
	for _, a := range accounts {
		part, err := a.report()
		if err != nil {
			return nil, err
		}
		report.add(a.place, part)
	}
	return report, nil
}

// readAccounts reads every input, and compares the old stacks with the new in each account.
func readAccounts(out *offline.Output, provider offline.Install, flags diffFlags, oldPath, newPath string) ([]*account, error) {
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
		return offline.Load(path, name, given.Values)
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
	return compare(declared.Stacks{Before: before, After: after, Others: others}, byHand, provider)
}

// compare sorts the stacks into accounts.
func compare(all declared.Stacks, byHand []sandbox.Holdings, provider offline.Install) (accounts []*account, err error) {
	places, labels := offline.PlacesOf(slices.Concat(all.After, all.Before, all.Others), provider.Env.Account)
	var byPlace []declared.Stacks
	for _, p := range places {
		here := func(stacks []*offline.Stack) []*offline.Stack {
			return slices.DeleteFunc(slices.Clone(stacks), func(s *offline.Stack) bool { return labels[s] != p.Label })
		}
		stacks := declared.Stacks{Before: here(all.Before), After: here(all.After), Others: here(all.Others), Env: offline.EnvironmentOf(p.Stacks, provider)}
		for _, s := range stacks.Others {
			if slices.ContainsFunc(slices.Concat(stacks.Before, stacks.After), func(own *offline.Stack) bool { return own.NameIn(stacks.Env) == s.NameIn(stacks.Env) }) {
				return nil, fmt.Errorf("--with names the stack %s, which is being compared; give it another name, as STACK=TEMPLATE", s.Name)
			}
		}
		byPlace = append(byPlace, stacks)
	}
	differences, err := declared.Compare(byPlace, provider)
	if err != nil {
		return nil, err
	}
	for i, p := range places {
		a := &account{place: p.Label, Difference: differences[i]}
		if p.Label == offline.UsualPlace(places) {
			a.byHand = byHand
		}
		a.planRuns(p, provider)
		accounts = append(accounts, a)
	}
	return accounts, nil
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
