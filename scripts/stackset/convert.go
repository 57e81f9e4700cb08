package main

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// additions are the pieces that only the stack set's template has.
const additions = `
Parameters:
  CodeBucketPrefix:
    Type: String
    Description: The function's zip is read from the bucket PREFIX-REGION, since Lambda reads code only from its own region.
    AllowedPattern: '[a-z0-9][a-z0-9.-]*'
    ConstraintDescription: must be the start of a bucket's name, without the region
  CodeKey:
    Type: String
    Description: The key of policylatch.zip in each bucket. Use a new key for each release, or the functions keep their old code.
    AllowedPattern: '\S+'
    ConstraintDescription: must be an object's key, such as v1.2.3/policylatch.zip
# With a default, every region of a stack set would try to make a table.
TableRegion:
  Type: String
  Description: The region of each account's one table. Deploy to it first. The other regions use that table.
  AllowedPattern: '[a-z]+(-[a-z]+)+-\d+'
  ConstraintDescription: must be a region such as eu-west-1
ParameterGroup:
  Label: {default: Where the code is}
  Parameters: [CodeBucketPrefix, CodeKey]
Code:
  S3Bucket: !Sub ${CodeBucketPrefix}-${AWS::Region}
  S3Key: !Ref CodeKey
`

// sameInLambda are the properties that SAM hands to AWS::Lambda::Function unchanged.
var sameInLambda = []string{
	"FunctionName", "Description", "Role", "Runtime", "Architectures", "Handler",
	"MemorySize", "Timeout", "RecursiveLoop", "LoggingConfig", "Environment",
}

// convert does what the SAM transform would do to the template. It knows only
// what the template uses, and refuses anything else rather than drop it.
func convert(source string) (*yaml.Node, error) {
	template, err := parse(source)
	if err != nil {
		return nil, err
	}
	extra, err := parse(additions)
	if err != nil {
		return nil, err
	}
	template.HeadComment = "Generated from template.yaml by scripts/stackset. Do not edit."
	take(template, "Transform")
	globals := get(take(template, "Globals"), "Function")

	parameters := get(template, "Parameters")
	parameters.Content = append(parameters.Content, get(extra, "Parameters").Content...)
	*get(parameters, "TableRegion") = *get(extra, "TableRegion")
	groups := get(get(get(template, "Metadata"), "AWS::CloudFormation::Interface"), "ParameterGroups")
	groups.Content = append(groups.Content, get(extra, "ParameterGroup"))

	for pair := range slices.Chunk(get(template, "Resources").Content, 2) {
		logicalID, resource := pair[0].Value, pair[1]
		switch kind := get(resource, "Type").Value; {
		case kind == "AWS::Serverless::Function":
			if err := convertFunction(resource, globals, get(extra, "Code")); err != nil {
				return nil, fmt.Errorf("%s: %w", logicalID, err)
			}
		case strings.HasPrefix(kind, "AWS::Serverless::"):
			return nil, fmt.Errorf("%s: %s needs the SAM transform; write the resources that it stands for", logicalID, kind)
		}
	}
	return template, nil
}

func convertFunction(resource, globals, code *yaml.Node) error {
	get(resource, "Type").Value = "AWS::Lambda::Function"
	take(resource, "Metadata") // It tells sam build how to build.
	properties := get(resource, "Properties")
	take(properties, "CodeUri")
	for pair := range slices.Chunk(globals.Content, 2) {
		if get(properties, pair[0].Value) != nil {
			return fmt.Errorf("%s is also in Globals, and merging them needs the SAM transform; set it in one place", pair[0].Value)
		}
		properties.Content = append(properties.Content, pair...)
	}
	for pair := range slices.Chunk(properties.Content, 2) {
		if !slices.Contains(sameInLambda, pair[0].Value) {
			return fmt.Errorf("%s may need the SAM transform; if AWS::Lambda::Function takes it unchanged, add it to sameInLambda", pair[0].Value)
		}
	}
	properties.Content = append(properties.Content, text("Code"), code)
	return nil
}

func parse(source string) (*yaml.Node, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(source), &document); err != nil {
		return nil, err
	}
	return document.Content[0], nil
}

// get returns a mapping's value for key, or nil. A mapping's Content alternates keys and values.
func get(mapping *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == key {
			return pair[1]
		}
	}
	return nil
}

// take removes key from a mapping, and returns its value.
func take(mapping *yaml.Node, key string) *yaml.Node {
	value := get(mapping, key)
	if i := slices.Index(mapping.Content, value); i >= 0 {
		mapping.Content = slices.Delete(mapping.Content, i-1, i+1)
	}
	return value
}
