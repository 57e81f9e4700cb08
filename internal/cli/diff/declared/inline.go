package declared

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/guard"
	"github.com/policylatch/policylatch/internal/spec/native"
)

// inlineName is the name of an inline policy on a principal. IAM knows the policy by nothing
// else, so a resource that goes can delete the policy that another has just put there.
const inlineName Kind = "inline name"

// readInlineNames records, of OLD, the names whose resource would delete them in the deploy's cleanup, and of NEW all.
func (r *reader) readInlineNames(resource *cfntemplate.Resource, self, holders []text, when *guard.Guard) {
	t := native.Of(resource.Type)
	var names []text
	switch {
	case t.Documents["PolicyDocument"] == native.Inline:
		names = r.names(resource, "PolicyName", when)
	case t.IsPrincipal():
		holders = self
		r.Items(resource.Properties.Get("Policies"), when, func(n *cfntemplate.Node, when *guard.Guard) {
			r.items("PolicyName", n.Get("PolicyName"), when, func(name any, when *guard.Guard) { names = append(names, text{asText(name), when}) })
		})
	}
	if r.isOld() && (t.IsPrincipal() || r.version.retained[r.resource]) {
		return
	}
	// A new logical id is a new resource, however alike the two are.
	id := Label(r.stack, r.difference.stacks.Env, resource.LogicalID)
	for _, holder := range holders {
		for _, name := range names {
			r.version.add(keyOf(holder.text, inlineName, strings.ToLower(name.text)), Fact{holder.text, inlineName, name.text, holder.when.And(name.when)}, id)
		}
	}
}

func (d *Difference) compareInlineName(k key) {
	old, next := d.old.facts[k], d.next.facts[k]
	if old == nil || next == nil {
		return
	}
	for _, resource := range slices.Sorted(maps.Keys(old.by)) {
		if when := old.by[resource].Without(orNever(next.by[resource])).And(next.When); when != guard.Never {
			d.Warnings = append(d.Warnings, Fact{next.Target, Dropped, fmt.Sprintf(
				"%s may lose the inline policy %s, though a template still declares it: %s deletes the policy of that name as it goes. Give it another PolicyName.",
				next.Target, cfntemplate.Readable(next.Value), resource), when})
		}
	}
}
