package props

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// joint is the comma between two joined ARNs. No other comma parts two values,
// since names may hold commas.
var joint = regexp.MustCompile(`,\s*arn:`)

// scalar is the trimmed text of a string, number, boolean or null.
func scalar(value any) (string, bool) {
	switch v := value.(type) {
	case nil:
		return "", true
	case string:
		return strings.TrimSpace(v), true
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64), true
	case bool, int, int32, int64, uint, uint32, uint64, json.Number:
		return fmt.Sprint(v), true
	}
	return "", false
}

func isUnknown(value any) bool {
	_, ok := value.(unknown)
	return ok
}

func isBlank(value any) bool {
	text, ok := scalar(value)
	return ok && text == ""
}

// elements flattens a value into a list, in which scalars are trimmed strings, and
// joined ARNs are apart. Blanks stay.
func elements(value any) []any { return flatten(value, true) }

func flatten(value any, splitARNs bool) (flat []any) {
	switch list := value.(type) {
	case []any:
		for _, element := range list {
			flat = append(flat, flatten(element, splitARNs)...)
		}
		return flat
	case []string:
		for _, element := range list {
			flat = append(flat, flatten(element, splitARNs)...)
		}
		return flat
	}
	text, ok := scalar(value)
	if !ok {
		return []any{value}
	}
	joints := joint.FindAllStringIndex(text, -1)
	if joints == nil || !splitARNs || isDocument(text) {
		return []any{text}
	}
	start := 0
	for _, at := range append(joints, []int{len(text)}) {
		flat = append(flat, strings.Trim(text[start:at[0]], ", \t\r\n"))
		start = at[0]
	}
	return flat
}

// values are a property's elements that are not blank.
func (p *parser) values(property string) []any {
	// The names that a rule lists come from an identity provider or an organisation, and may hold anything.
	splitARNs := p.Type != AssignmentType || property == PermissionSets
	return slices.DeleteFunc(flatten(p.properties[property], splitARNs), isBlank)
}

// given are those of the properties that hold something.
func (p *parser) given(properties ...string) []string {
	return slices.DeleteFunc(slices.Clone(properties), func(property string) bool { return len(p.values(property)) == 0 })
}

// text is a value that must be text. It is false for Unknown and after a fault.
func (p *parser) text(property string, value any) (string, bool) {
	text, ok := scalar(value)
	object, _ := value.(map[string]any)
	switch {
	case isUnknown(value):
		p.Incomplete = true
	case object["Statement"] != nil || isDocument(text):
		p.report(refuse(property, "Put the document in an AWS::IAM::ManagedPolicy, and give that policy's ARN here",
			"holds a policy document where a name or an ARN belongs"))
	case !ok:
		p.report(refuse(property, "Write it as text", "holds an object where text belongs"))
	case strings.Contains(text, "${"):
		p.report(refuse(property, "Wrap the value in Fn::Sub", "holds %s, in which ${...} was never resolved", Quote(text)))
	default:
		return text, true
	}
	return "", false
}

func isDocument(text string) bool {
	return strings.HasPrefix(text, "{") && strings.Contains(text, "Statement")
}

// texts are the known values of a property that lists text.
func (p *parser) texts(property string) (texts []string) {
	for _, value := range p.values(property) {
		if text, ok := p.text(property, value); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// one is the known value of a property that takes a single one.
func (p *parser) one(property string) (string, bool) {
	texts := slices.Compact(p.texts(property))
	if len(texts) > 1 {
		p.report(refuse(property, "Give just one", "holds %d values", len(texts)))
	}
	if len(texts) != 1 {
		return "", false
	}
	return texts[0], true
}

// requireList checks properties that add up to one list. The list may be empty,
// but only on purpose: an exclusive one that is empty by accident strips its target.
func (p *parser) requireList(properties []string) {
	var lists []string
	written := len(p.given(properties...)) > 0
	for _, property := range properties {
		value, present := p.properties[property]
		if present && p.Exclusive != "" && len(elements(value)) > 0 && len(p.values(property)) == 0 {
			p.report(refuse(property, "Fill it in or leave it out; an exclusive list that is meant to be empty is written []",
				"holds only blanks, as an unset parameter does, and Exclusive would remove what it was meant to name"))
		}
		if slices.Contains([]string{PolicyArns, References, Roles, Users, Groups, Accounts, OrganizationalUnits}, property) {
			lists = append(lists, property)
			written = written || present
		}
	}
	if !written {
		fix := "Give " + either(properties)
		if p.Exclusive != "" {
			fix += "; an exclusive list that is meant to be empty is written " + lists[0] + ": []"
		}
		p.report(refuse(properties[0], fix, "is missing or blank"))
	}
}

// requireOne is the only one of the properties that is given, or "". Of several,
// those that are Unknown may yet turn out to be AWS::NoValue.
func (p *parser) requireOne(properties []string) string {
	given := p.given(properties...)
	known := slices.DeleteFunc(slices.Clone(given), p.onlyUnknown)
	switch {
	case len(given) == 0:
		p.report(refuse(properties[0], "Give "+either(properties), "is missing or blank"))
	case len(known) > 1:
		p.report(refuse(known[1], "Give only one of them", "cannot be used together with %s", known[0]))
	case len(given) == 1:
		return given[0]
	default:
		p.Incomplete = true
		if len(known) == 1 {
			return known[0]
		}
	}
	return ""
}

func (p *parser) onlyUnknown(property string) bool {
	return len(slices.DeleteFunc(p.values(property), isUnknown)) == 0
}
