package offline

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/spec/application"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

// ParameterUsage is the help for ParameterFlag.
const ParameterUsage = "a parameter's value as `NAME=VALUE`, or a file of them as file://FILE; may be repeated"

// acceptAWSSpellings lets --parameter be spelled as the AWS CLI's flags are.
func acceptAWSSpellings(cmd *cobra.Command) {
	for _, name := range []string{"parameters", "parameter-overrides"} {
		cmd.Flags().VarPF(cmd.Flag(ParameterFlag).Value, name, "", "").Hidden = true
	}
}

// Parameters are the values on a command line.
type Parameters struct {
	Values map[string]string
	// Files holds the file that a name came from, if it came from one.
	Files map[string]string
	// Previous are the names that a file marks UsePreviousValue.
	Previous []string
	HasFile  bool
}

// NewParameters has no values yet.
func NewParameters() *Parameters {
	return &Parameters{Values: map[string]string{}, Files: map[string]string{}}
}

// ReadParameters reads each use of a flag, in order.
func ReadParameters(flag string, arguments []string) (*Parameters, error) {
	p := NewParameters()
	for _, argument := range arguments {
		if _, err := p.Read(argument); err != nil {
			return nil, fmt.Errorf("--%s %s: %w", flag, argument, err)
		}
	}
	return p, nil
}

// Read takes one argument, and returns the values in it.
func (p *Parameters) Read(argument string) (map[string]string, error) {
	path, isFile := strings.CutPrefix(argument, "file://")
	if _, err := os.Stat(path); !isFile && (err != nil || strings.Contains(path, "=")) {
		name, value, err := application.SplitParameter(argument)
		if err != nil {
			return nil, err
		}
		p.Values[name] = value
		delete(p.Files, name)
		return map[string]string{name: value}, nil
	}
	file, err := application.LoadParameters(path)
	for name, value := range file.Values {
		p.Values[name], p.Files[name] = value, path
	}
	p.Previous, p.HasFile = append(p.Previous, file.Previous...), true
	return file.Values, err
}

// CheckUsed refuses a name that no template declares. One from a file is only
// reported, as "aws cloudformation deploy" lets a file serve several stacks.
func (p *Parameters) CheckUsed(out *Output, stacks []*Stack) error {
	unused := maps.Clone(p.Values)
	for _, s := range stacks {
		maps.DeleteFunc(unused, func(name, _ string) bool { return s.Set == nil && s.Template.Root.Get("Parameters").Get(name) != nil })
	}
	for _, name := range slices.Sorted(maps.Keys(unused)) {
		if p.Files[name] == "" {
			return fmt.Errorf("no template has the parameter %q; check its spelling", name)
		}
		out.Aside("no template has the parameter %q of %s, so it is ignored", name, p.Files[name])
	}
	return nil
}

// Stack is a stack of an application. Its Template is narrowed to what bears on access.
type Stack struct {
	application.Stack
	// Whole is the template before it was narrowed.
	Whole *cfntemplate.Template
	// Unnamed says that nobody gave the stack's name, so names that CloudFormation makes of it are not the real ones.
	Unnamed bool
	// FromCDK says that it is one of a cloud assembly's.
	FromCDK bool
}

// Load reads the stacks under a path. name is for a template that is given by itself, and may be empty.
func Load(path, name string, parameters map[string]string) (stacks []*Stack, err error) {
	app, err := application.Load(path, parameters)
	if err != nil {
		return nil, err
	}
	for _, found := range app.Stacks {
		s := &Stack{Stack: *found, Unnamed: found.Set != nil || found.Name == "" && name == "", FromCDK: app.Assembly && found.Set == nil}
		s.Name = cmp.Or(s.Name, name, DefaultStack)
		markForeign(s.Template)
		s = s.With(s.Template, s.Parameters)
		if err := s.Template.OverBudget(); err != nil {
			return nil, err
		}
		stacks = append(stacks, s)
	}
	return stacks, nil
}

// With returns a copy of the stack that has another template, which it narrows, and other parameters.
func (s *Stack) With(whole *cfntemplate.Template, parameters map[string]string) *Stack {
	copied := *s
	copied.Whole, copied.Template, copied.Parameters = whole, narrow(whole, parameters), parameters
	return &copied
}

// Deployed leaves out the stack sets whose conditions are false with these parameters.
func Deployed(stacks []*Stack) []*Stack {
	return slices.DeleteFunc(stacks, func(s *Stack) bool { return s.Dormant })
}

// SplitStack takes STACK=TEMPLATE apart, unless a file has that very name.
func SplitStack(argument string) (name, path string) {
	if name, path, named := strings.Cut(argument, "="); named && stackName.MatchString(name) {
		if _, err := os.Stat(argument); err != nil {
			return name, path
		}
	}
	return "", argument
}

// NeedTemplate refuses a command line without a template.
func NeedTemplate(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("no template is given; run %s TEMPLATE", cmd.CommandPath())
	}
	return nil
}

var stackName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]{0,127}$`)

// ParameterFlag is the flag that gives a parameter's value.
const ParameterFlag = "parameter"

// DefaultStack is the name of a stack that nobody names.
const DefaultStack = "app"
