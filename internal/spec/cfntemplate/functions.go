package cfntemplate

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"reflect"
	"regexp"
	"strconv"
	"strings"
)

// usages says what each function takes, for the error when it gets something else.
var usages = map[string]string{
	"Ref":              "a name",
	"Fn::GetAtt":       "Resource.Attribute or [resource, attribute]",
	"Fn::Sub":          "a text, or [text, variables], whose variables are strings",
	"Fn::Join":         "[delimiter, list of strings]",
	"Fn::Split":        "[delimiter, text]",
	"Fn::Select":       "[index, list], with an index inside the list",
	"Fn::If":           "[condition, value if true, value if false]",
	"Fn::FindInMap":    "[map, key, key]",
	"Fn::ImportValue":  "an export's name",
	"Fn::Equals":       "two values",
	"Fn::Not":          "a list of one condition",
	"Fn::And":          "a list of conditions",
	"Fn::Or":           "a list of conditions",
	"Fn::Base64":       "a text",
	"Fn::Length":       "a list",
	"Fn::ToJsonString": "a map or a list",
}

func (e *Evaluator) misuse(name string, at *Node) error {
	return e.errorAt(at, "%s takes %s", name, usages[name])
}

func (e *Evaluator) call(name string, argument *Node) (any, error) {
	switch name {
	case "Fn::GetAZs", "Fn::Cidr", "Fn::Transform":
		return e.notEvaluated(name, argument), nil
	case "Fn::GetStackOutput":
		value, err := e.Value(argument)
		return e.unknownResult(name, value), err
	case samPolicy:
		return e.samPolicy(argument)
	case "Fn::If":
		return e.choose(argument)
	case "Fn::And", "Fn::Or", "Fn::Not":
		return e.logic(name, argument)
	case "Fn::Sub":
		return e.substitute(argument)
	case "Fn::FindInMap":
		return e.findInMap(argument)
	}
	if usages[name] == "" {
		if s := e.scope(argument); s.hasMacro() || isLoop(name) && s.extended() {
			return e.notEvaluated(name, argument), nil
		}
		return nil, e.errorAt(argument, "there is no function %q; check its spelling", name)
	}
	guesses, lookups := e.guesses, 0
	if e.Symbols != nil {
		lookups = len(e.Symbols.Lookups)
	}
	value, err := e.Value(argument)
	if err != nil {
		return nil, err
	}
	if list, ok := value.([]any); ok && len(list) == 2 && Known(list[0]) {
		if result := applyToList(name, list[0], list[1]); result != nil {
			return e.bounded(result, argument)
		}
		if name == "Fn::Select" && e.guesses > guesses && Known(value) {
			return unknown(strings.Join(append(Strings(list[1]), Strings(list[0])...), "-")), nil
		}
	}
	if !Known(value) {
		if name == "Fn::Equals" && len(argument.Items) == 2 && e.comparesIDWithLiteral(argument.Items[0], argument.Items[1]) {
			return "false", nil
		}
		if sides, _ := value.([]any); name == "Fn::Equals" && len(sides) == 2 && e.Symbols != nil {
			return strconv.FormatBool(e.equals(sides, argument, e.Symbols.Lookups[lookups:])), nil
		}
		if e.Symbols != nil && (name == "Ref" || name == "Fn::GetAtt") {
			return nil, e.misuse(name, argument) // It may name anything, so its name alone does not tell two results apart.
		}
		return e.unknownResult(name, value), nil
	}
	return e.apply(name, value, argument)
}

// comparesIDWithLiteral reports whether one side is a native resource's id or ARN and the other plain text.
// That is how a nested template asks whether a parameter was left at "" or "none", and no real id is either.
func (e *Evaluator) comparesIDWithLiteral(a, b *Node) bool {
	if a.Kind == Scalar {
		a, b = b, a
	}
	a = e.passedAs(a)
	id, isID := a.Get("Ref").String(), true
	if attribute := a.Get("Fn::GetAtt"); attribute != nil {
		id, isID = strings.CutSuffix(strings.Join(attribute.Texts(), "."), ".Arn")
	}
	r := e.Template.Resource(e.scope(a).prefix + id)
	return b.Kind == Scalar && isID && r != nil && !r.IsCustom()
}

var notInWord = regexp.MustCompile(`[^\w.-]+`)

// unknownResult names a function's result after its argument, so that two calls that are alike give the same name.
func (e *Evaluator) unknownResult(function string, argument any) Unknown {
	const longest = 200
	text := fmt.Sprint(argument)
	if e.Symbols != nil {
		return unknown(function + " " + strings.TrimSpace(notInWord.ReplaceAllString(text[:min(len(text), longest)], " ")) + " " + digest(fmt.Sprintf("%#v", argument)))
	}
	if len(text) > longest {
		text = fmt.Sprintf("%s %x", text[:longest], crc32.ChecksumIEEE([]byte(text)))
	}
	return unknown(function + " " + strings.TrimSpace(notInWord.ReplaceAllString(text, " ")))
}

// notEvaluated is the result of a function that only AWS or a macro can carry out.
func (e *Evaluator) notEvaluated(function string, argument *Node) Unknown {
	if e.Symbols == nil {
		return unknown(function)
	}
	return unknown(function + " " + digest(e.Fingerprint(argument)))
}

// bounded stops nested functions from multiplying a text without end.
func (e *Evaluator) bounded(value any, at *Node) (any, error) {
	if text, ok := value.(string); ok && len(text) > MaxSize {
		return nil, e.errorAt(at, "this value grows to over 5 MB")
	}
	return value, nil
}

// applyToList does Select and Join, which make sense of a partly known list. It returns nil if it cannot.
func applyToList(name string, first, second any) any {
	text, isText := first.(string)
	items, isList := second.([]any)
	if !isText || !isList {
		return nil
	}
	if index, err := strconv.Atoi(text); name == "Fn::Select" && err == nil && index >= 0 && index < len(items) {
		return items[index]
	}
	if name == "Fn::Join" {
		return join(items, text)
	}
	return nil
}

// Concatenate joins strings and Unknowns into one.
func Concatenate(parts ...any) any { return join(parts, "") }

// join returns a string, an Unknown, or nil if an item is neither. It stops soon after MaxSize.
func join(items []any, delimiter string) any {
	var text strings.Builder
	known := Known(items)
	write := func(literal string) {
		if !known {
			literal = Escape(literal)
		}
		text.WriteString(literal)
	}
	for i, item := range items {
		if i > 0 {
			write(delimiter)
		}
		switch v := item.(type) {
		case string:
			write(v)
		case Unknown:
			text.WriteString(v.Expression)
		default:
			return nil
		}
		if text.Len() > MaxSize {
			return text.String()
		}
	}
	if !known {
		return Unknown{text.String()}
	}
	return text.String()
}

// apply calls a function on an argument that is wholly known.
func (e *Evaluator) apply(name string, value any, at *Node) (any, error) {
	text, isText := value.(string)
	list, isList := value.([]any)
	texts := Strings(value)
	switch {
	case name == "Ref" && isText:
		return e.ref(text, at)
	case name == "Fn::GetAtt":
		if id, attribute, ok := strings.Cut(strings.Join(texts, "."), "."); ok && attribute != "" {
			return e.attribute(id, attribute, at)
		}
	case name == "Fn::Split" && len(texts) == 2:
		if err := e.spend(valueCost*strings.Count(texts[1], texts[0]), at); err != nil {
			return nil, err
		}
		var parts []any
		for part := range strings.SplitSeq(texts[1], texts[0]) {
			parts = append(parts, part)
		}
		return parts, nil
	case name == "Fn::Equals" && len(list) == 2:
		return strconv.FormatBool(reflect.DeepEqual(list[0], list[1])), nil
	case name == "Fn::Base64" && isText:
		return e.bounded(base64.StdEncoding.EncodeToString([]byte(text)), at)
	case name == "Fn::Length" && isList:
		return strconv.Itoa(len(list)), nil
	case name == "Fn::ToJsonString":
		if data, err := json.Marshal(value); err == nil {
			return e.bounded(string(data), at)
		}
	case name == "Fn::ImportValue" && isText:
		if e.Import != nil {
			imported, err := e.Import(text)
			if err != nil {
				return nil, e.errorAt(at, "%v", err)
			}
			if imported != nil {
				return e.take(imported), nil
			}
		}
		return unknown("import " + text), nil
	}
	return nil, e.misuse(name, at)
}

func (e *Evaluator) choose(argument *Node) (any, error) {
	if len(argument.Items) != 3 {
		return nil, e.misuse("Fn::If", argument)
	}
	holds, err := e.condition(argument.Items[0].Text, argument)
	switch {
	case err != nil:
		return nil, err
	case holds == "true":
		return e.Value(argument.Items[1])
	case holds == "false":
		return e.Value(argument.Items[2])
	}
	// Either branch may be taken, so the faults and dependencies of both count.
	for _, branch := range argument.Items[1:] {
		value, err := e.Value(branch)
		if err != nil {
			return nil, err
		}
		if e.OnBranch != nil {
			e.OnBranch(value)
		}
	}
	return unknown("if " + e.scope(argument).prefix + argument.Items[0].Text), nil
}

func (e *Evaluator) logic(name string, argument *Node) (any, error) {
	if len(argument.Items) == 0 || name == "Fn::Not" && len(argument.Items) != 1 {
		return nil, e.misuse(name, argument)
	}
	var anyTrue, anyFalse, anyUnknown bool
	for _, item := range argument.Items {
		value, err := e.truth(item)
		if err != nil {
			return nil, err
		}
		anyTrue, anyFalse, anyUnknown = anyTrue || value == "true", anyFalse || value == "false", anyUnknown || !Known(value)
		if e.Symbols != nil && (name == "Fn::And" && anyFalse || name == "Fn::Or" && anyTrue) {
			break // The rest would only multiply the branches.
		}
	}
	switch {
	case name == "Fn::And" && anyFalse:
		return "false", nil
	case name == "Fn::Or" && anyTrue:
		return "true", nil
	case anyUnknown:
		return unknown(name), nil
	case name == "Fn::Not":
		return strconv.FormatBool(anyFalse), nil
	}
	return strconv.FormatBool(anyTrue), nil
}

var subVariable = regexp.MustCompile(`\$\{([^}]*)\}`)

func subArguments(argument *Node) (format, variables *Node) {
	if len(argument.Items) == 2 {
		return argument.Items[0], argument.Items[1]
	}
	return argument, nil
}

func (e *Evaluator) substitute(argument *Node) (any, error) {
	format, variables := subArguments(argument)
	if err := e.spend(len(format.Text)+valueCost*strings.Count(format.Text, "${"), argument); err != nil {
		return nil, err
	}
	if format.Kind != Scalar {
		if _, _, ok := format.Function(); ok && e.scope(argument).root.Get("Transform") != nil {
			return e.notEvaluated("Fn::Sub", argument), nil
		}
		return nil, e.misuse("Fn::Sub", argument)
	}
	var parts []any
	end, values := 0, map[string]any{}
	for _, match := range subVariable.FindAllStringSubmatchIndex(format.Text, -1) {
		name := strings.TrimSpace(format.Text[match[2]:match[3]])
		if _, done := values[name]; !done {
			value, err := e.variable(name, variables, argument)
			if err != nil {
				return nil, err
			}
			values[name] = value
		}
		parts = append(parts, format.Text[end:match[0]], values[name])
		end = match[1]
	}
	result := join(append(parts, format.Text[end:]), "")
	if result == nil {
		return nil, e.misuse("Fn::Sub", argument)
	}
	if text, ok := result.(string); ok && strings.Contains(format.Text, "{{resolve:") {
		return Unknown{text}, nil
	}
	return e.bounded(result, argument)
}

func (e *Evaluator) variable(name string, variables, at *Node) (any, error) {
	if literal, ok := strings.CutPrefix(name, "!"); ok {
		return "${" + literal + "}", nil
	}
	if name == "AWS::NoValue" {
		return "", nil
	}
	if n := variables.Get(name); n != nil {
		return e.Value(n)
	}
	if id, attribute, ok := strings.Cut(name, "."); ok {
		return e.attribute(id, attribute, at)
	}
	return e.ref(name, at)
}

func (e *Evaluator) findInMap(argument *Node) (any, error) {
	if len(argument.Items) < 3 {
		return nil, e.misuse("Fn::FindInMap", argument)
	}
	guesses := e.guesses
	var (
		path any
		err  error
	)
	if e.Symbols != nil {
		path, err = e.mappingPath(argument)
	} else {
		path, err = e.Value(&Node{Kind: List, Line: argument.Line, Items: argument.Items[:3], scope: argument.scope})
	}
	if err != nil {
		return nil, err
	}
	if !Known(path) {
		return e.unknownResult("Fn::FindInMap", path), nil
	}
	n, included := e.scope(argument).root.Get("Mappings"), e.scope(argument).hasMacro()
	for _, key := range Strings(path) {
		n, included = n.Get(key), included || n.Get("Fn::Transform") != nil
	}
	switch {
	case n == nil && included || n.Get("Fn::Transform") != nil:
		return e.unknownResult("Fn::FindInMap", path), nil
	case n == nil && len(argument.Items) == 4:
		return e.Value(argument.Items[3].Get("DefaultValue"))
	case n == nil && e.guesses > guesses:
		return unknown(strings.Join(Strings(path), "-")), nil
	case n == nil:
		if e.Symbols != nil {
			e.Symbols.noEntry = true
		}
		return nil, e.errorAt(argument, "Mappings has no entry %s", strings.Join(Strings(path), "."))
	case n.Kind == Scalar:
		return e.Value(n)
	case n.Kind == List:
		list := []any{}
		for _, text := range n.Texts() {
			list = append(list, text)
		}
		return list, e.spend(valueCost*len(list), argument)
	}
	return nil, e.errorAt(n, "a mapping's value must be a string or a list of strings")
}
