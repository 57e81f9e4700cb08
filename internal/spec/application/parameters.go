package application

import (
	"errors"
	"strings"

	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

// SplitParameter reads NAME=VALUE, or the AWS CLI's ParameterKey=NAME,ParameterValue=VALUE.
func SplitParameter(text string) (name, value string, err error) {
	name, value, found := strings.Cut(text, "=")
	if rest, long := strings.CutPrefix(text, "ParameterKey="); long {
		name, value, found = strings.Cut(rest, ",ParameterValue=")
	}
	if !found || name == "" {
		return "", "", errors.New("write it as NAME=VALUE, or as file://FILE")
	}
	return name, value, nil
}

// ParameterFile is what a file of parameters holds.
type ParameterFile struct {
	Values map[string]string
	// Previous names those with UsePreviousValue.
	Previous []string
}

// LoadParameters reads a file in any form that the AWS CLI takes: a list of ParameterKey and
// ParameterValue, a list of NAME=VALUE, or either or a map under Parameters. It takes a plain map too.
func LoadParameters(path string) (ParameterFile, error) {
	file := ParameterFile{Values: map[string]string{}}
	root, err := cfntemplate.LoadDocument(path)
	if err != nil {
		return file, explain(path, err, "give the path of a JSON or YAML file of parameters")
	}
	fault := func(line int, message string) error {
		return &cfntemplate.Error{File: path, Line: line, Message: message}
	}
	const forms = `write [{"ParameterKey": NAME, "ParameterValue": VALUE}], ["NAME=VALUE"] or {"Parameters": {NAME: VALUE}}`
	if inner := root.Get("Parameters"); inner != nil {
		root = inner
	}
	if root == nil || root.Kind != cfntemplate.List && root.Kind != cfntemplate.Map {
		return file, fault(1, "this is not a file of parameters; "+forms)
	}
	set := func(name string, value *cfntemplate.Node) error {
		if value.Kind != cfntemplate.Scalar {
			return fault(value.Line, "the value of "+name+" must be one text; join a list with commas, and write an empty value as \"\"")
		}
		if old, again := file.Values[name]; again && old != value.Text {
			return fault(value.Line, name+" is given twice, with different values; remove one")
		}
		file.Values[name] = value.Text
		return nil
	}
	for _, name := range root.Keys {
		if err := set(name, root.Get(name)); err != nil {
			return file, err
		}
	}
	for _, item := range root.Items {
		name, value := item.Get("ParameterKey").String(), item.Get("ParameterValue")
		if key, text, err := SplitParameter(item.Text); err == nil {
			name, value = key, &cfntemplate.Node{Kind: cfntemplate.Scalar, Line: item.Line, Text: text}
		}
		switch {
		case name != "" && item.Get("UsePreviousValue").String() == "true":
			file.Previous = append(file.Previous, name)
		case name == "" || value == nil:
			return file, fault(item.Line, "this entry is not a parameter; "+forms)
		default:
			if err := set(name, value); err != nil {
				return file, err
			}
		}
	}
	return file, nil
}
