package importcmd

import (
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/attach"
)

// CloudFormation's quotas.
const (
	maxResources = 500
	// maxTemplateBytes is for a template in S3, less room for what is not a resource.
	maxTemplateBytes = 1_000_000 - 1000
	// MaxBodyBytes is for a template that is sent in the request itself.
	MaxBodyBytes = 51_200
)

// Template is one stack's worth of resources.
type Template []resource

// pack fills templates in order, and keeps each target's resources together.
func pack(groups [][]resource) []Template {
	var (
		templates []Template
		size      int
	)
	for _, group := range groups {
		// JSON is the longer form. Measured alone, a group also pays for allow-list entries that it shares.
		var alone strings.Builder
		_ = terminal.WriteJSON(&alone, Template(group).document()) // Plain values, into memory.
		if size += alone.Len(); len(templates) == 0 || size > maxTemplateBytes || len(templates[len(templates)-1])+len(group) > maxResources {
			templates, size = append(templates, Template{}), alone.Len()
		}
		templates[len(templates)-1] = append(templates[len(templates)-1], group...)
	}
	return templates
}

// AllowLists holds entries for the provider's parameters, by the parameter's name.
type AllowLists map[string][]string

// Needs lists the allow-list entries that the templates need and the limits lack.
// The zero limits allow nothing, and so give them all.
func Needs(limits attach.Limits, templates ...Template) AllowLists {
	needs := AllowLists{}
	need := func(parameter string, list attach.AllowList, arn string) {
		if !list.Allows(arn) {
			needs[parameter] = append(needs[parameter], asEntry.Replace(arn))
		}
	}
	for _, r := range slices.Concat(templates...) {
		if r.rule != nil {
			r.rule.addTo(needs, limits)
			continue
		}
		need("AllowedTargets", limits.Targets, r.targetARN)
		for _, use := range r.uses {
			if use.Boundary {
				need("AllowedBoundaries", limits.Boundaries, string(use.Policy))
			} else {
				need("AllowedPolicies", limits.Policies, string(use.Policy))
			}
		}
	}
	for parameter, entries := range needs {
		needs[parameter] = slices.Compact(slices.Sorted(slices.Values(entries)))
	}
	return needs
}

// asEntry widens the characters that the provider's parameters cannot hold.
var asEntry = strings.NewReplacer(",", "*", "?", "*", "$", "*")

type document struct {
	Version     quoted                           `json:"AWSTemplateFormatVersion" yaml:"AWSTemplateFormatVersion"`
	Description string                           `json:"Description" yaml:"Description"`
	Metadata    map[string]map[string]AllowLists `json:"Metadata" yaml:"Metadata"`
	Resources   map[string]resource              `json:"Resources" yaml:"Resources"`
}

func (t Template) document() document {
	d := document{
		Version: "2010-09-09", Description: "Adopts existing access. Deleting a resource here takes its policies or assignments away.",
		Metadata:  map[string]map[string]AllowLists{"policylatch": {"Needs": Needs(attach.Limits{}, t)}},
		Resources: map[string]resource{},
	}
	for _, r := range t {
		d.Resources[r.id] = r
	}
	return d
}

// Write writes the template as "json" or "yaml".
func (t Template) Write(w io.Writer, format string) error {
	if format == "json" {
		return terminal.WriteJSON(w, t.document())
	}
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	if err := encoder.Encode(t.document()); err != nil {
		return err
	}
	return encoder.Close()
}

// quoted is text that YAML always has in quotes. A role may be named "0123",
// "no" or "2024-01-01", and CloudFormation reads YAML 1.1.
type quoted string

// MarshalYAML puts the text in double quotes.
func (q quoted) MarshalYAML() (any, error) {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle, Value: string(q)}, nil
}

// HasSets reports whether it adopts anything on a permission set.
func (t Template) HasSets() bool {
	return slices.ContainsFunc(t, func(r resource) bool { return r.Properties.PermissionSetName != "" })
}
