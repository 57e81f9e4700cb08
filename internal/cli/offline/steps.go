package offline

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

// The actions of a step. All but deploy are flags of the same name.
const (
	deployAction      = "deploy"
	deleteAction      = "delete"
	attachAction      = "attach"
	detachAction      = "detach"
	expectAction      = "expect"
	expectGoneAction  = "expect-gone"
	parameterArgument = "parameter"
	rollBackArgument  = "roll-back"
)

const (
	defaultStack = "app"
	// boundaryPrefix marks a policy in a list as the target's permissions boundary.
	boundaryPrefix = "boundary:"
)

// argument is a template or a flag, in its place on the command line.
type argument struct {
	name, value string
	// after is how many templates precede it.
	after int
}

// orderedFlag records each use of a flag among the templates.
type orderedFlag struct {
	name, kind string
	// templates are the positional arguments parsed so far.
	templates func() []string
	uses      *[]argument
}

func (f orderedFlag) String() string { return "" }
func (f orderedFlag) Type() string   { return f.kind }
func (f orderedFlag) Set(value string) error {
	*f.uses = append(*f.uses, argument{f.name, value, len(f.templates())})
	return nil
}

// step is one thing that a simulation does.
type step struct {
	action string
	stack  string

	template   *cfntemplate.Template
	parameters map[string]string
	rollBack   bool

	target   attach.Target
	policies []string
}

var stackName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]{0,127}$`)

// readSteps checks the whole command line and reads every template, so that a mistake shows before anything runs.
func readSteps(templates []string, flags []argument) ([]*step, error) {
	var arguments []argument
	for i, template := range templates {
		arguments = append(arguments, argument{deployAction, template, i + 1})
	}
	arguments = append(arguments, flags...)
	slices.SortStableFunc(arguments, func(a, b argument) int { return a.after - b.after })

	reader := stepReader{parameters: map[string]string{}}
	for _, a := range arguments {
		if err := reader.read(a); err != nil && a.name == deployAction {
			return nil, err
		} else if err != nil {
			return nil, fmt.Errorf("--%s %s: %w", a.name, oneLine(a.value), err)
		}
	}
	unused := reader.parameters
	for _, s := range reader.deploys {
		s.parameters = declaredOf(s.template, s.parameters)
		var err error
		if s.template, err = expand(s.template, s.parameters); err != nil {
			return nil, err
		}
		maps.DeleteFunc(unused, func(name, _ string) bool { return declares(s.template, name) })
	}
	if len(unused) > 0 {
		return nil, undeclared(unused)
	}
	return reader.steps, nil
}

type stepReader struct {
	steps, deploys []*step
	parameters     map[string]string
}

func (r *stepReader) read(a argument) error {
	s := &step{action: a.name}
	var err error
	switch a.name {
	case parameterArgument:
		return r.readParameter(a.value)
	case rollBackArgument:
		if len(r.deploys) == 0 {
			return errors.New("put it after the template whose deploy is to roll back")
		}
		r.deploys[len(r.deploys)-1].rollBack = a.value == "true"
		return nil
	case deployAction:
		err = r.readDeploy(s, a.value)
	case deleteAction:
		if s.stack = a.value; !slices.ContainsFunc(r.deploys, func(d *step) bool { return d.stack == s.stack }) {
			err = fmt.Errorf("no template before it goes to that stack; write one as STACK=TEMPLATE, or delete the default stack, %s", defaultStack)
		}
	case expectGoneAction:
		s.target, err = readTarget(a.value)
	default:
		err = s.readAttachments(a.value)
	}
	r.steps = append(r.steps, s)
	return err
}

func (r *stepReader) readDeploy(s *step, file string) (err error) {
	s.stack, s.parameters = defaultStack, maps.Clone(r.parameters)
	if len(r.deploys) > 0 {
		s.stack = r.deploys[len(r.deploys)-1].stack
	}
	if stack, rest, named := strings.Cut(file, "="); named && stackName.MatchString(stack) {
		if _, err := os.Stat(file); err != nil {
			s.stack, file = stack, rest
		}
	}
	s.template, err = load(file)
	r.deploys = append(r.deploys, s)
	return err
}

func (r *stepReader) readParameter(text string) error {
	name, value, err := splitParameter(text)
	if err != nil {
		return err
	}
	reached := r.deploys
	if _, again := r.parameters[name]; again {
		reached = r.deploys[max(0, len(r.deploys)-1):]
	}
	for _, s := range reached {
		s.parameters[name] = value
	}
	r.parameters[name] = value
	return nil
}

func (s *step) readAttachments(text string) (err error) {
	target, list, found := strings.Cut(text, "=")
	for policy := range strings.SplitSeq(list, ",") {
		if policy = strings.TrimSpace(policy); policy != "" {
			s.policies = append(s.policies, policy)
		}
	}
	if !found || len(s.policies) == 0 && s.action != expectAction {
		return errors.New("write it as TARGET=POLICY[,POLICY...], such as role/app=ReadOnlyAccess")
	}
	s.target, err = readTarget(target)
	return err
}

func readTarget(text string) (attach.Target, error) {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "arn:") && strings.Contains(text, ":permissionSet/") {
		return attach.Target{Kind: attach.PermissionSet, Name: text}, nil
	}
	kind, name, _ := strings.Cut(text[strings.LastIndex(text, ":")+1:], "/")
	target := attach.Target{Kind: attach.Kind(strings.ToLower(kind)), Name: lastPart(name)}
	if _, known := simulatedKinds[target.Kind]; !known || target.Name == "" || target.Name != asName(target.Name) {
		return target, errors.New("write the target as role/NAME, user/NAME, group/NAME, permission-set/NAME or an ARN")
	}
	return target, nil
}
