package application

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"

	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

// manifestFile lists a cloud assembly's artifacts.
const manifestFile = "manifest.json"

const synthAgain = "run cdk synth again"

// environment gives a stack's account and region, where they are not "unknown-account" and "unknown-region".
var environment = regexp.MustCompile(`^aws://(?:(\d{12})|[^/]*)/(?:([a-z]+(?:-[a-z]+)+-\d+)|.*)$`)

// readAssembly adds the stacks of a cloud assembly, each after those that it depends on. A stage is an assembly inside another.
func (l *loader) readAssembly(folder, stage string) error {
	file := filepath.Join(folder, manifestFile)
	manifest, err := cfntemplate.LoadDocument(file)
	if err != nil {
		return explain(file, err, synthAgain)
	}
	resolved, _ := filepath.EvalSymlinks(folder) // It was just read.
	if l.assemblies[resolved] {
		return &cfntemplate.Error{File: file, Message: "this assembly is listed twice; " + synthAgain}
	}
	l.assemblies[resolved] = true
	artifacts := manifest.Get("artifacts")
	if manifest.Get("version") == nil || artifacts == nil || artifacts.Kind != cfntemplate.Map {
		return &cfntemplate.Error{File: file, Message: "this is not the manifest of a cloud assembly; give a template, or the folder that cdk synth wrote"}
	}
	ordered, err := inOrder(file, artifacts)
	if err != nil {
		return err
	}
	for _, id := range ordered {
		artifact := artifacts.Get(id)
		switch properties := artifact.Get("properties"); artifact.Get("type").String() {
		case "cdk:cloud-assembly":
			err = l.readAssembly(filepath.Join(folder, properties.Get("directoryName").String()), "stage "+cmp.Or(properties.Get("displayName").String(), id))
		case "aws:cloudformation:stack":
			err = l.readStack(folder, stage, id, artifact)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func inOrder(file string, artifacts *cfntemplate.Node) (ordered []string, err error) {
	placed := map[string]bool{} // false while its dependencies are being placed
	var place func(id string)
	place = func(id string) {
		if done, seen := placed[id]; seen && !done {
			err = &cfntemplate.Error{File: file, Line: artifacts.Get(id).Line, Message: fmt.Sprintf("the stack %q depends on itself; %s", id, synthAgain)}
		} else if !seen && artifacts.Get(id) != nil {
			placed[id] = false
			artifacts.Get(id).Get("dependencies").Visit(func(need *cfntemplate.Node) { place(need.Text) })
			placed[id], ordered = true, append(ordered, id)
		}
	}
	for _, id := range artifacts.Keys {
		place(id)
	}
	return ordered, err
}

func (l *loader) readStack(folder, stage, id string, artifact *cfntemplate.Node) error {
	properties := artifact.Get("properties")
	file := filepath.Join(folder, properties.Get("templateFile").String())
	template, err := cfntemplate.LoadGenerated(file)
	if err != nil {
		return explain(file, err, synthAgain)
	}
	stack := &Stack{Name: cmp.Or(properties.Get("stackName").String(), id)}
	if match := environment.FindStringSubmatch(artifact.Get("environment").String()); match != nil {
		stack.Account, stack.Region = match[1], match[2]
	}
	if stack.Account == "" {
		stack.Group = stage
	}
	parameters := map[string]string{}
	if fixed := properties.Get("parameters"); fixed != nil {
		for name, value := range fixed.Fields {
			parameters[name] = value.Text
		}
	}
	maps.Copy(parameters, l.parameters)
	return l.add(stack, template, parameters, 0)
}
