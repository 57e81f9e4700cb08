package importcmd

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/inventory"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/spec/props"
)

var (
	namedForm = regexp.MustCompile(`^(role|user|group|permission-set)/((?:[!-~]*/)?[\w+=,.@*-]+)$`)
	arnForm   = regexp.MustCompile(`^arn:[a-z*-]+:(?:iam::[\d*]+:(role|user|group)|sso:::permissionSet)/[!-~]+$`)
)

// selector is one TARGET argument.
type selector struct {
	text string
	// kind is "" for "*", which is every target.
	kind attach.Kind
	// pattern is compared with an ARN if it is one, with a path and name if it begins with a slash, and else with a name.
	pattern string
}

// Selection is the TARGET arguments.
type Selection []selector

// Select reads TARGET arguments, in which "*" stands for any text.
func Select(args []string) (Selection, error) {
	var selection Selection
	for _, text := range args {
		s := selector{text: text, pattern: text}
		bare := strings.TrimPrefix(text, string(attach.PermissionSet)+"/")
		if parts := arnForm.FindStringSubmatch(bare); parts != nil {
			if s.pattern, s.kind = bare, attach.Kind(parts[1]); s.kind == "" {
				s.kind = attach.PermissionSet
			}
		} else if parts := namedForm.FindStringSubmatch(text); parts != nil {
			if s.kind, s.pattern = attach.Kind(parts[1]), parts[2]; strings.Contains(s.pattern, "/") {
				s.pattern = "/" + strings.TrimPrefix(s.pattern, "/")
			}
		} else if text != "*" {
			return nil, fmt.Errorf("%s is not a target; give role/NAME, user/NAME, group/NAME, permission-set/NAME or an ARN, "+
				"and put a pattern in quotes, as in 'role/app-*'", props.Quote(text))
		}
		selection = append(selection, s)
	}
	return selection, nil
}

func (s selector) matches(e inventory.Entity) bool {
	value := e.Name
	switch {
	case s.kind != "" && s.kind != e.Target.Kind:
		return false
	case strings.HasPrefix(s.pattern, "arn:"):
		value = e.ARN
	case strings.HasPrefix(s.pattern, "/"):
		value = e.Path + e.Name
	}
	return attach.Patterns{s.pattern}.Match(value)
}

func (s Selection) matches(e inventory.Entity) bool {
	return slices.ContainsFunc(s, func(one selector) bool { return one.matches(e) })
}

func (s Selection) mayMatchSets() bool {
	return slices.ContainsFunc(s, func(one selector) bool { return one.kind == "" || one.kind == attach.PermissionSet })
}

// checkAllMatch refuses an argument that matches nothing, which is more often a
// typing error than intended. The notes say where permission sets were looked for.
func (s Selection) checkAllMatch(entities []inventory.Entity, notes []string) error {
	for _, one := range s {
		if slices.ContainsFunc(entities, one.matches) {
			continue
		}
		message := props.Quote(one.text) + " matches nothing; check the name, its path and the account"
		if one.kind == attach.PermissionSet && len(notes) > 0 {
			message += ". " + strings.Join(notes, " ")
		}
		return errors.New(message)
	}
	return nil
}

// permissionSets is the patterns of a selection that may hold only permission sets.
func (s Selection) permissionSets() (patterns []string, _ error) {
	for _, one := range s {
		if one.kind != "" && one.kind != attach.PermissionSet {
			return nil, fmt.Errorf("%s has no assignments; with --assignments, give permission-set/NAME", props.Quote(one.text))
		}
		patterns = append(patterns, one.pattern)
	}
	return patterns, nil
}
