package main

import (
	"encoding/json"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

func writeYAML(w io.Writer, template *yaml.Node) error {
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	if err := encoder.Encode(template); err != nil {
		return err
	}
	return encoder.Close()
}

func writeJSON(w io.Writer, template *yaml.Node) error {
	var value any
	if err := longForm(template).Decode(&value); err != nil {
		return err
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// longForm returns a copy in which each tag, such as !Sub, is written as a mapping.
func longForm(node *yaml.Node) *yaml.Node {
	plain := *node
	plain.Content = slices.Clone(node.Content)
	for i, child := range plain.Content {
		plain.Content[i] = longForm(child)
	}
	if strings.HasPrefix(node.Tag, "!!") || node.Tag == "" {
		return &plain
	}
	name := strings.TrimPrefix(node.Tag, "!")
	plain.Tag, plain.Style = "", yaml.DoubleQuotedStyle
	if name == "GetAtt" && node.Kind == yaml.ScalarNode {
		logicalID, attribute, _ := strings.Cut(node.Value, ".")
		plain = yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{text(logicalID), text(attribute)}}
	}
	if name != "Ref" && name != "Condition" {
		name = "Fn::" + name
	}
	return &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{text(name), &plain}}
}

func text(value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
}
