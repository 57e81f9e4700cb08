package ddbsim

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// condition tests an item. The nil condition holds for all.
type condition func(item) bool

func (c condition) holds(it item) bool { return c == nil || c(it) }

func (p *parser) disjunction() condition {
	left := p.conjunction()
	if !p.accept("OR") {
		return left
	}
	right := p.disjunction()
	return func(it item) bool { return left(it) || right(it) }
}

func (p *parser) conjunction() condition {
	left := p.negation()
	if !p.accept("AND") {
		return left
	}
	right := p.conjunction()
	return func(it item) bool { return left(it) && right(it) }
}

func (p *parser) negation() condition {
	if p.accept("NOT") {
		inner := p.negation()
		return func(it item) bool { return !inner(it) }
	}
	if p.accept("(") {
		if p.peek(0) == "(" && p.peek(p.groupLength()) == ")" {
			panic(p.invalid("The expression has redundant parentheses;"))
		}
		inner := p.disjunction()
		p.expect(")")
		return inner
	}
	return p.predicate()
}

// groupLength counts the tokens of the parenthesis that opens next.
func (p *parser) groupLength() int {
	depth := 0
	for i, token := range p.tokens {
		switch token {
		case "(":
			depth++
		case ")":
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return len(p.tokens)
}

func (p *parser) predicate() condition {
	switch function := p.peek(0); {
	case p.call("attribute_exists"), p.call("attribute_not_exists"):
		at := p.path()
		p.expect(")")
		return func(it item) bool { return at.get(it).exists() == (function == "attribute_exists") }
	case p.call("attribute_type"):
		return p.arguments(func(v, kind value) bool { return kind.S != nil && v.exists() && v.kind() == *kind.S })
	case p.call("begins_with"):
		return p.arguments(beginsWith)
	case p.call("contains"):
		return p.arguments(contains)
	}
	left := p.comparand()
	switch {
	case p.accept("BETWEEN"):
		low := p.comparand()
		p.expect("AND")
		high := p.comparand()
		if order, _ := low(nil).compare(high(nil)); order > 0 {
			panic(p.invalid("The BETWEEN operator requires upper bound to be greater than or equal to lower bound"))
		}
		return func(it item) bool { return compares(left(it), ">=", low(it)) && compares(left(it), "<=", high(it)) }
	case p.accept("IN"):
		p.expect("(")
		choices := []operand{p.comparand()}
		for p.accept(",") {
			choices = append(choices, p.comparand())
		}
		p.expect(")")
		if len(choices) > 100 {
			panic(p.invalid("The IN operator is provided with too many operands"))
		}
		return func(it item) bool {
			return slices.ContainsFunc(choices, func(choice operand) bool { return left(it).equal(choice(it)) })
		}
	case !slices.Contains([]string{"=", "<>", "<", "<=", ">", ">="}, p.peek(0)):
		panic(p.syntaxError())
	}
	operator := p.next()
	right := p.comparand()
	return func(it item) bool { return compares(left(it), operator, right(it)) }
}

func (p *parser) arguments(test func(a, b value) bool) condition {
	a := p.pathOrLiteral()
	p.expect(",")
	b := p.pathOrLiteral()
	p.expect(")")
	return func(it item) bool { return test(a(it), b(it)) }
}

func (p *parser) comparand() operand {
	if !p.call("size") {
		return p.pathOrLiteral()
	}
	at := p.path()
	p.expect(")")
	return func(it item) value {
		switch v := at.get(it); v.kind() {
		case "S":
			return value{N: new(strconv.Itoa(len(*v.S)))}
		case "B", "L", "M", "SS", "NS", "BS":
			return value{N: new(strconv.Itoa(len(v.B) + len(v.L) + len(v.M) + len(v.members())))}
		}
		return value{}
	}
}

// keyCondition parses the narrow grammar of a query: pk = :value, and at most one test of sk.
func (p *parser) keyCondition() condition {
	tokens := p.tokens
	result := p.disjunction()
	var shape strings.Builder
	for _, token := range tokens {
		switch token[0] {
		case '(', ')', ',':
		case '#':
			shape.WriteString(p.in.ExpressionAttributeNames[token] + " ")
		case ':':
			if pk := p.in.ExpressionAttributeValues[token].S; pk != nil && strings.HasSuffix(shape.String(), "pk = ") {
				p.partition = *pk
			}
			shape.WriteString(":" + p.in.ExpressionAttributeValues[token].kind() + " ")
		default:
			if strings.EqualFold(token, "AND") || strings.EqualFold(token, "BETWEEN") {
				token = strings.ToUpper(token)
			}
			shape.WriteString(token + " ")
		}
	}
	if !keyConditionShape.MatchString(shape.String()) {
		panic(p.invalid("Query key condition not supported"))
	}
	return result
}

const sortKeyTest = `(sk (=|<|<=|>|>=) :S|sk BETWEEN :S AND :S|begins_with sk :S)`

var keyConditionShape = regexp.MustCompile(`^(pk = :S( AND ` + sortKeyTest + `)?|` + sortKeyTest + ` AND pk = :S) $`)

func compares(a value, operator string, b value) bool {
	if operator == "=" || operator == "<>" {
		return a.equal(b) == (operator == "=")
	}
	order, ok := a.compare(b)
	return ok && strings.Contains(operator, [...]string{"<", "=", ">"}[order+1])
}

func beginsWith(v, prefix value) bool {
	if v.S != nil && prefix.S != nil {
		return strings.HasPrefix(*v.S, *prefix.S)
	}
	return v.B != nil && prefix.B != nil && bytes.HasPrefix(v.B, prefix.B)
}

func contains(v, part value) bool {
	switch {
	case part.S != nil && v.S != nil:
		return strings.Contains(*v.S, *part.S)
	case part.S != nil && v.SS != nil:
		return slices.Contains(v.SS, *part.S)
	case part.N != nil && v.NS != nil:
		return slices.Contains(v.NS, *part.N)
	case part.B != nil && v.B != nil:
		return bytes.Contains(v.B, part.B)
	case part.B != nil && v.BS != nil:
		return slices.Contains(v.members(), string(part.B))
	}
	return slices.ContainsFunc(v.L, part.equal)
}
