package simulate

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/cli/offline/inspect"
	"github.com/policylatch/policylatch/internal/cli/offline/sandbox"
)

// The actions of a step. All but deploy are flags of the same name.
const (
	deployAction     = "deploy"
	deleteAction     = "delete"
	attachAction     = "attach"
	detachAction     = "detach"
	expectAction     = "expect"
	expectGoneAction = "expect-gone"
	rollBackArgument = "roll-back"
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
	stack    *offline.Stack
	findings []inspect.Finding
	rollBack bool

	sandbox.Holdings
}

// readSteps checks the whole command line and reads every template, so that a mistake shows before anything runs.
func readSteps(out *offline.Output, templates []string, flags []argument) ([]*step, error) {
	var arguments []argument
	for i, template := range templates {
		arguments = append(arguments, argument{deployAction, template, i + 1})
	}
	arguments = append(arguments, flags...)
	slices.SortStableFunc(arguments, func(a, b argument) int { return a.after - b.after })

	reader := stepReader{given: offline.NewParameters()}
	for _, a := range arguments {
		if err := reader.read(a); err != nil {
			return nil, fmt.Errorf("--%s %s: %w", a.name, a.value, err)
		}
	}
	var (
		steps  []*step
		stacks []*offline.Stack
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
	return steps, reader.given.CheckUsed(out, stacks)
}

// request is a step as the command line gives it. A path is read only when all its parameters are known.
type request struct {
	step
	// name is the stack's, or empty.
	name, path string
	parameters map[string]string
}

// steps has one for each stack under a path. earlier are the stacks deployed so far.
func (r *request) steps(earlier []*offline.Stack) (steps []*step, err error) {
	switch r.action {
	case deployAction:
		stacks, err := offline.Load(r.path, r.name, r.parameters)
		for _, s := range offline.Deployed(stacks) {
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
			return nil, fmt.Errorf("--delete %s: no template before it goes to that stack; write one as STACK=TEMPLATE, or delete the default stack, %s", r.name, offline.DefaultStack)
		}
		return steps, nil
	}
	return []*step{&r.step}, nil
}

type stepReader struct {
	requests, deploys []*request
	given             *offline.Parameters
}

func (r *stepReader) read(a argument) (err error) {
	next := &request{step: step{action: a.name}}
	switch a.name {
	case offline.ParameterFlag:
		return r.readParameters(a.value)
	case rollBackArgument:
		if len(r.deploys) == 0 {
			return errors.New("put it after the template whose deploy is to roll back")
		}
		r.deploys[len(r.deploys)-1].rollBack = a.value == "true"
		return nil
	case deployAction:
		if next.name, next.path = offline.SplitStack(a.value); next.name == "" && len(r.deploys) > 0 {
			next.name = r.deploys[len(r.deploys)-1].name
		}
		next.parameters, r.deploys = maps.Clone(r.given.Values), append(r.deploys, next)
	case deleteAction:
		next.name = a.value
	case expectGoneAction:
		next.Target, err = sandbox.ReadTarget(a.value)
	default:
		next.Holdings, err = sandbox.ReadHoldings(a.value, a.name == expectAction)
	}
	r.requests = append(r.requests, next)
	return err
}

// readParameters gives a new parameter to every template so far, and one that is given again only to the last.
func (r *stepReader) readParameters(argument string) error {
	earlier := maps.Clone(r.given.Values)
	values, err := r.given.Read(argument)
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
