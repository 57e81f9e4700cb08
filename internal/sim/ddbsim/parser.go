package ddbsim

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// parser turns a request's expressions into functions, noting the placeholders that they use.
type parser struct {
	in     *request
	used   map[string]bool
	label  string // the parameter being parsed
	tokens []string
	// partition is the pk that the key condition names.
	partition string
}

func newParser(in *request) *parser {
	if in.ExpressionAttributeNames != nil && len(in.ExpressionAttributeNames) == 0 {
		panic(invalid("ExpressionAttributeNames must not be empty"))
	}
	if in.ExpressionAttributeValues != nil && len(in.ExpressionAttributeValues) == 0 {
		panic(invalid("ExpressionAttributeValues must not be empty"))
	}
	in.ExpressionAttributeValues.normalize()
	return &parser{in: in, used: map[string]bool{}}
}

// parse applies a grammar rule to a whole expression. No expression gives the zero T.
func parse[T any](p *parser, label string, source *string, rule func() T) (result T) {
	if source == nil {
		return result
	}
	p.label, p.tokens = label, tokenize(*source)
	if len(*source) > maxExpressionBytes {
		panic(p.invalid("Expression size has exceeded the maximum allowed size; expression size: %d", len(*source)))
	}
	if len(p.tokens) == 0 {
		panic(p.invalid("The expression can not be empty;"))
	}
	result = rule()
	if len(p.tokens) > 0 {
		panic(p.syntaxError())
	}
	return result
}

// finish rejects the placeholders that no expression used.
func (p *parser) finish() {
	check := func(label string, placeholders []string) {
		if unused := slices.DeleteFunc(placeholders, func(s string) bool { return p.used[s] }); len(unused) > 0 {
			panic(invalid("Value provided in %s unused in expressions: keys: {%s}", label, strings.Join(unused, ", ")))
		}
	}
	check("ExpressionAttributeNames", slices.Sorted(maps.Keys(p.in.ExpressionAttributeNames)))
	check("ExpressionAttributeValues", slices.Sorted(maps.Keys(p.in.ExpressionAttributeValues)))
}

func isLetter(c byte) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }
func isWord(c byte) bool   { return isLetter(c) || c == '_' || '0' <= c && c <= '9' }

func tokenize(source string) (tokens []string) {
	for {
		if source = strings.TrimSpace(source); source == "" {
			return tokens
		}
		n := 1
		if c := source[0]; isWord(c) || c == '#' || c == ':' {
			for n < len(source) && isWord(source[n]) {
				n++
			}
		} else if pair := source[:min(2, len(source))]; pair == "<=" || pair == ">=" || pair == "<>" {
			n = 2
		}
		tokens, source = append(tokens, source[:n]), source[n:]
	}
}

func (p *parser) invalid(format string, args ...any) *apiError {
	return invalid("Invalid %s: %s", p.label, fmt.Sprintf(format, args...))
}

func (p *parser) syntaxError() *apiError { return p.invalid("Syntax error; token: %q", p.peek(0)) }

func (p *parser) peek(ahead int) string {
	if ahead >= len(p.tokens) {
		return "<EOF>"
	}
	return p.tokens[ahead]
}

func (p *parser) next() string {
	if len(p.tokens) == 0 {
		panic(p.syntaxError())
	}
	token := p.tokens[0]
	p.tokens = p.tokens[1:]
	return token
}

func (p *parser) accept(token string) bool {
	found := strings.EqualFold(p.peek(0), token)
	if found {
		p.next()
	}
	return found
}

func (p *parser) expect(token string) {
	if !p.accept(token) {
		panic(p.syntaxError())
	}
}

// call consumes "function(". Unlike keywords, function names are case-sensitive.
func (p *parser) call(function string) bool {
	found := p.peek(0) == function && p.peek(1) == "("
	if found {
		p.tokens = p.tokens[2:]
	}
	return found
}

func (p *parser) name() string {
	switch token := p.peek(0); {
	case token[0] == '#':
		name := p.in.ExpressionAttributeNames[token]
		if name == "" {
			panic(p.invalid("An expression attribute name used in the document path is not defined; attribute name: %s", token))
		}
		p.used[p.next()] = true
		return name
	case !isLetter(token[0]):
		panic(p.syntaxError())
	case p.peek(1) == "(":
		panic(p.invalid("Invalid function name; function: %s", token))
	case reserved[strings.ToUpper(token)]:
		panic(p.invalid("Attribute name is a reserved keyword; reserved keyword: %s", token))
	}
	return p.next()
}

func (p *parser) path() path {
	result := path{{name: p.name()}}
	for {
		switch {
		case p.accept("."):
			result = append(result, step{name: p.name()})
		case p.accept("["):
			index, err := strconv.Atoi(p.peek(0))
			if err != nil {
				panic(p.syntaxError())
			}
			p.next()
			p.expect("]")
			result = append(result, step{index: index})
		default:
			return result
		}
	}
}

func (p *parser) literal() value {
	token := p.peek(0)
	if token[0] != ':' {
		panic(p.syntaxError())
	}
	v, ok := p.in.ExpressionAttributeValues[token]
	if !ok {
		panic(p.invalid("An expression attribute value used in expression is not defined; attribute value: %s", token))
	}
	p.used[p.next()] = true
	return v
}

// operand computes a value from an item.
type operand func(item) value

func (p *parser) pathOrLiteral() operand {
	if p.peek(0)[0] == ':' {
		v := p.literal()
		return func(item) value { return v }
	}
	return p.path().get
}

func (p *parser) projection() []path {
	return parse(p, "ProjectionExpression", p.in.ProjectionExpression, func() []path {
		paths := []path{p.path()}
		for p.accept(",") {
			paths = append(paths, p.path())
		}
		p.rejectOverlap(paths)
		return paths
	})
}

func (p *parser) rejectOverlap(paths []path) {
	sorted := slices.SortedFunc(slices.Values(paths), path.compare)
	for i := 1; i < len(sorted); i++ {
		if a, b := sorted[i-1], sorted[i]; len(a) <= len(b) && slices.Equal(a, b[:len(a)]) {
			panic(p.invalid("Two document paths overlap with each other; must remove or rewrite one of these paths; path one: %v, path two: %v", a, b))
		}
	}
}
