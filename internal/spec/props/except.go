package props

import (
	"regexp"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/core/attach"
)

var (
	patternAlphabet = regexp.MustCompile(`^[!->@-~]+$`) // printable ASCII but for space and "?"
	patternName     = regexp.MustCompile(`^[\w+=,.@*-]+$`)
)

// readExcept is strict, because a pattern that can match nothing would silently
// leave unprotected what it was written for.
func (p *parser) readExcept() {
	var patterns attach.Patterns
	count, size := 0, 0
	for _, text := range p.texts(Except) {
		if !p.first("except " + text) {
			continue
		}
		read, fault := p.readPattern(text)
		p.report(fault)
		count++
		for _, pattern := range read {
			patterns = append(patterns, pattern)
			size += len(pattern)
		}
	}
	const fix = "Cover several with one pattern, using *"
	if count > MaxExceptPatterns {
		p.report(refuse(Except, fix, "has %d patterns, and the limit is %d", count, MaxExceptPatterns))
	} else if size > MaxExceptBytes {
		p.report(refuse(Except, fix, "takes %d bytes, and the limit is %d", size, MaxExceptBytes))
	}
	if p.Exclusive != attach.Shared {
		p.Except = patterns
	}
}

// readPattern turns one entry of Except into patterns of whole ARNs.
func (p *parser) readPattern(text string) ([]string, *Error) {
	if p.Type == AssignmentType {
		return readAssigneePattern(text)
	}
	kinds := []string{"policy"}
	if p.Type == PolicyType {
		kinds = []string{"role", "user", "group"}
	}
	unmatchable := refuse(Except, "Give the name or ARN of a "+either(kinds)+", with * as the only wildcard",
		"holds %s, which can match nothing", Quote(text))
	name := text[strings.LastIndexAny(text, "/:")+1:]
	if !patternAlphabet.MatchString(text) || !patternName.MatchString(name) {
		return nil, unmatchable
	}
	pattern := text
	if kind, _, found := strings.Cut(text, "/"); found && slices.Contains(kinds, kind) {
		pattern = "*:" + text
	} else if isARN(text) {
		fields := strings.SplitN(text, ":", 6)
		if !fitsARN(fields, kinds) {
			return nil, unmatchable
		}
		if fault := p.localise(text, fields); fault != nil {
			return nil, fault
		}
		pattern = strings.Join(fields, ":")
	} else if !strings.HasPrefix(text, "*") {
		if strings.Contains(text, ":") {
			return nil, unmatchable
		}
		return []string{"*/" + strings.TrimPrefix(text, "/")}, nil
	}
	// A principal's name says which it is, whatever path its ARN has.
	if prefix, rest, _ := strings.Cut(pattern, "/"); p.Type == PolicyType && rest == name && !strings.HasPrefix(name, "*") {
		return []string{pattern, prefix + "/*/" + name}, nil
	}
	return []string{pattern}, nil
}

// fitsARN reports whether a pattern, split at its colons, can match the IAM ARN
// of one of the kinds. It judges only what precedes the first "*" of a short
// pattern, since that may stand for several fields.
func fitsARN(fields, kinds []string) bool {
	fixed := []string{"arn", "PARTITION", "iam", ""}
	whole := len(fields) == 6
	for i, field := range fields {
		if !whole && strings.Contains(field, "*") {
			before, _, _ := strings.Cut(field, "*")
			return i >= len(fixed) || i == 1 || strings.HasPrefix(fixed[i], before)
		}
		if i < len(fixed) && i != 1 && field != fixed[i] && field != "*" {
			return false
		}
	}
	if !whole {
		return false
	}
	literal, _, wild := strings.Cut(fields[5], "*")
	return slices.ContainsFunc(kinds, func(kind string) bool {
		return strings.HasPrefix(literal, kind+"/") || wild && strings.HasPrefix(kind, literal)
	})
}

// localise checks a pattern's partition and account. For a permission set it
// drops a customer's account, which references do not have.
func (p *parser) localise(text string, fields []string) *Error {
	if !strings.Contains(fields[1], "*") {
		if fault := p.checkPartition(Except, text, fields[1]); fault != nil {
			return fault
		}
	}
	switch {
	case len(fields) < 6 || strings.Contains(fields[4], "*") || fields[4] == "aws" && p.Type != PolicyType:
	case fields[4] == "":
		return refuse(Except, "Put the account's id, aws or * before the last colon", "holds %s, which names no account", Quote(text))
	case p.Type == PermissionSetType:
		fields[4] = "*"
	default:
		return p.checkAccount(Except, text, fields[4])
	}
	return nil
}
