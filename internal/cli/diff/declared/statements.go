package declared

import (
	"cmp"
	"encoding/json"
	"maps"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/guard"
)

// variablesVersion is the version of the policy language in which ${aws:username} is a variable and not text.
const variablesVersion = "2012-10-17"

// statements reads a policy document, or a list of named ones. Each statement is evaluated by itself.
func (r *reader) statements(name string, n *cfntemplate.Node, when *guard.Guard) (found []text) {
	var read func(n *cfntemplate.Node, version string, when *guard.Guard)
	read = func(n *cfntemplate.Node, version string, when *guard.Guard) {
		r.Items(n, when, func(n *cfntemplate.Node, when *guard.Guard) {
			inner := cmp.Or(n.Get("PolicyDocument"), n.Get("Statement"), n.Get("Fn::ToJsonString"))
			if inner != nil && n.Get("Fn::Transform") == nil {
				read(inner, n.Get("Version").String(), when)
				return
			}
			r.evaluate(name, n, when, func(value any, when *guard.Guard) {
				for _, statement := range statementsIn(value, version) {
					found = append(found, text{statement, when})
				}
			})
		})
	}
	read(n, "", when)
	return found
}

// statementsIn takes apart a spelled value, which may be a whole document, or one that is written as JSON in a
// string. What is no statement, such as one of SAM's policy templates, is passed on as it is.
func statementsIn(value any, version string) (statements []string) {
	switch v := value.(type) {
	case string:
		decoder := json.NewDecoder(strings.NewReader(v))
		decoder.UseNumber()
		var document map[string]any
		if json.Valid([]byte(v)) && decoder.Decode(&document) == nil {
			return statementsIn(document, version)
		}
		if v == "" {
			return nil
		}
		return []string{asText(map[string]any{"Document": v})}
	case []any:
		for _, item := range v {
			statements = append(statements, statementsIn(item, version)...)
		}
	case map[string]any:
		if inner := v["Statement"]; inner != nil && v["Fn::Transform"] == nil {
			return statementsIn(inner, offline.Text(v["Version"]))
		}
		return []string{normalised(v, version)}
	}
	return statements
}

// normalised is equal for two statements that differ only in their Sid, in the order of a list, or in having a list of one.
func normalised(statement map[string]any, version string) string {
	statement = maps.Clone(statement)
	delete(statement, "Sid")
	if statement["Effect"] == nil {
		return asText(statement)
	}
	for name, value := range statement {
		statement[name] = asSets(value)
	}
	if version != variablesVersion && strings.Contains(asText(statement), cfntemplate.Escape("${")) {
		statement["Version"] = cmp.Or(version, "2008-10-17")
	}
	return asText(statement)
}

func asSets(value any) any {
	switch v := value.(type) {
	case map[string]any:
		fields := map[string]any{}
		for name, field := range v {
			fields[name] = asSets(field)
		}
		return fields
	case []any:
		var texts []string
		for _, item := range v {
			texts = append(texts, asText(item))
		}
		if texts = offline.SortedSet(texts); len(texts) == 1 {
			return texts[0]
		}
		return texts
	}
	return asText(value)
}
