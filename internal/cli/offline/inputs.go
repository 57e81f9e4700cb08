package offline

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/spec/application"
)

const parameterUsage = "a parameter's value as `NAME=VALUE`, or a file of them as file://FILE; may be repeated"

// acceptAWSSpellings lets --parameter be spelled as the AWS CLI's flags are.
func acceptAWSSpellings(cmd *cobra.Command) {
	for _, name := range []string{"parameters", "parameter-overrides"} {
		cmd.Flags().VarPF(cmd.Flag(parameterArgument).Value, name, "", "").Hidden = true
	}
}

// parameters are the values on a command line.
type parameters struct {
	values map[string]string
	// files holds the file that a name came from, if it came from one.
	files map[string]string
	// previous are the names that a file marks UsePreviousValue.
	previous []string
	hasFile  bool
}

func newParameters() *parameters {
	return &parameters{values: map[string]string{}, files: map[string]string{}}
}

func readParameters(flag string, arguments []string) (*parameters, error) {
	p := newParameters()
	for _, argument := range arguments {
		if _, err := p.read(argument); err != nil {
			return nil, fmt.Errorf("--%s %s: %w", flag, argument, err)
		}
	}
	return p, nil
}

// read takes one argument, and returns the values in it.
func (p *parameters) read(argument string) (map[string]string, error) {
	path, isFile := strings.CutPrefix(argument, "file://")
	if _, err := os.Stat(path); !isFile && (err != nil || strings.Contains(path, "=")) {
		name, value, err := application.SplitParameter(argument)
		if err != nil {
			return nil, err
		}
		p.values[name] = value
		delete(p.files, name)
		return map[string]string{name: value}, nil
	}
	file, err := application.LoadParameters(path)
	for name, value := range file.Values {
		p.values[name], p.files[name] = value, path
	}
	p.previous, p.hasFile = append(p.previous, file.Previous...), true
	return file.Values, err
}

// checkUsed refuses a name that no template declares. One from a file is only
// reported, as "aws cloudformation deploy" lets a file serve several stacks.
func (p *parameters) checkUsed(out *output, stacks []*stack) error {
	unused := maps.Clone(p.values)
	for _, s := range stacks {
		maps.DeleteFunc(unused, func(name, _ string) bool { return !s.InSet && s.Template.Root.Get("Parameters").Get(name) != nil })
	}
	for _, name := range slices.Sorted(maps.Keys(unused)) {
		if p.files[name] == "" {
			return fmt.Errorf("no template has the parameter %q; check its spelling", name)
		}
		out.aside("no template has the parameter %q of %s, so it is ignored", name, p.files[name])
	}
	return nil
}

// stack is a stack of an application. Its Template is narrowed to what bears on access.
type stack struct {
	application.Stack
	// unnamed says that nobody gave the stack's name, so names that CloudFormation makes of it are not the real ones.
	unnamed bool
	// fromCDK says that it is one of a cloud assembly's.
	fromCDK bool
}

// load reads the stacks under a path. name is for a template that is given by itself, and may be empty.
func load(path, name string, parameters map[string]string) (stacks []*stack, err error) {
	app, err := application.Load(path, parameters)
	if err != nil {
		return nil, err
	}
	for _, found := range app.Stacks {
		s := &stack{Stack: *found, unnamed: found.InSet || found.Name == "" && name == "", fromCDK: app.Assembly && !found.InSet}
		s.Name = cmp.Or(s.Name, name, defaultStack)
		markForeign(s.Template)
		s.Template = narrow(s.Template, s.Parameters)
		if err := s.Template.OverBudget(); err != nil {
			return nil, err
		}
		stacks = append(stacks, s)
	}
	return stacks, nil
}

// deployed leaves out the stack sets whose conditions are false with these parameters.
func deployed(stacks []*stack) []*stack {
	return slices.DeleteFunc(stacks, func(s *stack) bool { return s.Dormant })
}

// splitStack takes STACK=TEMPLATE apart, unless a file has that very name.
func splitStack(argument string) (name, path string) {
	if name, path, named := strings.Cut(argument, "="); named && stackName.MatchString(name) {
		if _, err := os.Stat(argument); err != nil {
			return name, path
		}
	}
	return "", argument
}
