package offline

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/core/attach"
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
	// stack is deployed or deleted. findings are what check says of it.
	stack    *stack
	findings []finding
	rollBack bool

	target   attach.Target
	policies []string
}

var stackName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]{0,127}$`)

// readSteps checks the whole command line and reads every template, so that a mistake shows before anything runs.
func readSteps(out *output, templates []string, flags []argument) ([]*step, error) {
	var arguments []argument
	for i, template := range templates {
		arguments = append(arguments, argument{deployAction, template, i + 1})
	}
	arguments = append(arguments, flags...)
	slices.SortStableFunc(arguments, func(a, b argument) int { return a.after - b.after })

	reader := stepReader{given: newParameters()}
	for _, a := range arguments {
		if err := reader.read(a); err != nil {
			return nil, fmt.Errorf("--%s %s: %w", a.name, a.value, err)
		}
	}
	var (
		steps  []*step
		stacks []*stack
	)
	for _, r := range reader.requests {
		expanded, err := r.steps(stacks)
		if err != nil {
			return nil, err
		}
		for _, s := range expanded {
			if steps = append(steps, s); s.action == deployAction {
				stacks = append(stacks, s.stack)
			}
		}
	}
	return steps, reader.given.checkUsed(out, stacks)
}

// request is a step as the command line gives it. A path is read only when all its parameters are known.
type request struct {
	step
	// name is the stack's, or empty.
	name, path string
	parameters map[string]string
}

// steps has one for each stack under a path. earlier are the stacks deployed so far.
func (r *request) steps(earlier []*stack) (steps []*step, err error) {
	switch r.action {
	case deployAction:
		stacks, err := load(r.path, r.name, r.parameters)
		for _, s := range deployed(stacks) {
			steps = append(steps, &step{action: deployAction, stack: s, rollBack: r.rollBack})
		}
		return steps, err
	case deleteAction:
		for _, s := range slices.Backward(earlier) {
			if s.Name == r.name && !slices.ContainsFunc(steps, func(other *step) bool {
				return other.stack.Account == s.Account && other.stack.Region == s.Region && other.stack.Group == s.Group
			}) {
				steps = append(steps, &step{action: deleteAction, stack: s})
			}
		}
		if len(steps) == 0 {
			return nil, fmt.Errorf("--delete %s: no template before it goes to that stack; write one as STACK=TEMPLATE, or delete the default stack, %s", r.name, defaultStack)
		}
		return steps, nil
	}
	return []*step{&r.step}, nil
}

type stepReader struct {
	requests, deploys []*request
	given             *parameters
}

func (r *stepReader) read(a argument) (err error) {
	next := &request{step: step{action: a.name}}
	switch a.name {
	case parameterArgument:
		return r.readParameters(a.value)
	case rollBackArgument:
		if len(r.deploys) == 0 {
			return errors.New("put it after the template whose deploy is to roll back")
		}
		r.deploys[len(r.deploys)-1].rollBack = a.value == "true"
		return nil
	case deployAction:
		if next.name, next.path = splitStack(a.value); next.name == "" && len(r.deploys) > 0 {
			next.name = r.deploys[len(r.deploys)-1].name
		}
		next.parameters, r.deploys = maps.Clone(r.given.values), append(r.deploys, next)
	case deleteAction:
		next.name = a.value
	case expectGoneAction:
		next.target, err = readTarget(a.value)
	default:
		err = next.readAttachments(a.value)
	}
	r.requests = append(r.requests, next)
	return err
}

// readParameters gives a new parameter to every template so far, and one that is given again only to the last.
func (r *stepReader) readParameters(argument string) error {
	earlier := maps.Clone(r.given.values)
	values, err := r.given.read(argument)
	for name, value := range values {
		reached := r.deploys
		if _, again := earlier[name]; again {
			reached = r.deploys[max(0, len(r.deploys)-1):]
		}
		for _, deploy := range reached {
			deploy.parameters[name] = value
		}
	}
	return err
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
