package declared

import (
	"regexp"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

// Label names a resource in a report. It begins with the stack's name, unless nobody gave one.
func Label(s *offline.Stack, env offline.Environment, logicalID string) string {
	if !s.FromCDK && (s.Name == offline.DefaultStack || s.Set != nil) {
		return logicalID
	}
	return s.NameIn(env) + "." + logicalID
}

// twin is the other version of a stack, or nil.
func twin(s *offline.Stack, others []*offline.Stack, env offline.Environment) *offline.Stack {
	if i := slices.IndexFunc(others, func(other *offline.Stack) bool { return other.NameIn(env) == s.NameIn(env) }); i >= 0 {
		return others[i]
	}
	return nil
}

var word = regexp.MustCompile(`[A-Za-z0-9]+`)

// findRenames pairs each resource that only OLD has with one that only NEW has, if they are written alike, or
// alike but for the ids of other such resources. A wrong pair hides nothing, since the facts of the two are still compared.
func findRenames(stacks Stacks) map[string]string {
	renamed := map[string]string{}
	for _, old := range stacks.Before {
		next := twin(old, stacks.After, stacks.Env)
		if next == nil {
			continue
		}
		ids := map[string]bool{}
		only := func(t, other *cfntemplate.Template) (resources []*cfntemplate.Resource) {
			for _, r := range t.Resources {
				if other.Resource(r.LogicalID) == nil {
					resources, ids[r.LogicalID[strings.LastIndex(r.LogicalID, ".")+1:]] = append(resources, r), true
				}
			}
			return resources
		}
		gone, added := only(old.Whole, next.Whole), only(next.Whole, old.Whole)
		for _, masked := range []map[string]bool{nil, ids} {
			text := func(r *cfntemplate.Resource) string {
				return r.Type + word.ReplaceAllStringFunc(r.Node.Get("Properties").Source(), func(id string) string {
					if masked[id] {
						return ""
					}
					return id
				})
			}
			alike := map[string][]*cfntemplate.Resource{}
			for _, r := range added {
				alike[text(r)] = append(alike[text(r)], r)
			}
			gone = slices.DeleteFunc(gone, func(r *cfntemplate.Resource) bool {
				twins := alike[text(r)]
				if len(twins) > 0 {
					renamed[Label(old, stacks.Env, r.LogicalID)], alike[text(r)] = Label(next, stacks.Env, twins[0].LogicalID), twins[1:]
					added = slices.DeleteFunc(added, func(r *cfntemplate.Resource) bool { return r == twins[0] })
				}
				return len(twins) > 0
			})
		}
	}
	return renamed
}
