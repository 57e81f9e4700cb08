// Package application finds the stacks that a path stands for: one template or
// a CDK cloud assembly, with their nested stacks and stack sets.
package application

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

// Application is the stacks under one path.
type Application struct {
	// Stacks are in an order in which they can be deployed.
	Stacks []*Stack
	// Assembly says that the stacks came from the CDK, with their names.
	Assembly bool
}

// Stack is one root stack, or the stack that a stack set puts in each of its accounts.
type Stack struct {
	// Name is empty for a template that was given by itself.
	Name string
	// Account and Region are empty unless the CDK fixed them.
	Account, Region string
	// Group sets apart stacks that go to some other account, which is not known: "stage Prod", "stack set extras".
	Group string
	// Set is the stack set that deploys it, or nil, and SetIn the template that has it.
	Set   *cfntemplate.Resource
	SetIn *cfntemplate.Template
	// Dormant says that the set's condition is false unless a parameter departs from its default.
	Dormant bool
	// Template is expanded, and holds the resources of the nested stacks.
	Template *cfntemplate.Template
	// Parameters are the given ones that the template declares.
	Parameters map[string]string
}

// Load reads a template, or a folder such as cdk.out. Every error is a *cfntemplate.Error.
func Load(path string, parameters map[string]string) (*Application, error) {
	l := &loader{parameters: parameters, assets: map[string]map[string]string{}, assemblies: map[string]bool{}}
	if filepath.Base(path) == manifestFile {
		path = filepath.Dir(path)
	}
	if _, err := os.Stat(filepath.Join(path, manifestFile)); err == nil {
		l.Assembly = true
		return &l.Application, l.readAssembly(path, "")
	}
	template, err := cfntemplate.Load(path)
	if err != nil {
		return nil, explain(path, err, "give the path of a YAML or JSON template, or of a folder that cdk synth wrote")
	}
	return &l.Application, l.add(&Stack{}, template, parameters, 0)
}

// explain turns a failure to open a file into a fault of that file.
func explain(path string, err error, fix string) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return &cfntemplate.Error{File: path, Message: failure.Err.Error() + "; " + fix}
	}
	return err
}

type loader struct {
	Application
	parameters map[string]string
	// assets holds, for each folder looked at, the paths of the CDK's file assets by their hashes.
	assets map[string]map[string]string
	// assemblies are the folders read so far.
	assemblies map[string]bool
}

// add expands a stack's template and appends the stack, and then its stack sets. depth counts the sets around it.
func (l *loader) add(stack *Stack, template *cfntemplate.Template, parameters map[string]string, depth int) (err error) {
	stack.Parameters = map[string]string{}
	maps.Copy(stack.Parameters, parameters)
	maps.DeleteFunc(stack.Parameters, func(name, _ string) bool { return template.Root.Get("Parameters").Get(name) == nil })
	if stack.Template, err = template.ExpandNested(stack.Parameters, l.findTemplate); err != nil {
		return err
	}
	l.Stacks = append(l.Stacks, stack)
	return l.addStackSets(stack, depth)
}
