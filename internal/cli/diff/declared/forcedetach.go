package declared

import (
	"strings"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/guard"
	"github.com/policylatch/policylatch/internal/spec/native"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// What a Custom::ForceDetach takes from a principal that stays is not in any template, so
// the simulator cannot show all of it. These kinds of fact tell when that happens.
const (
	// forceDetach is on the principal of such a resource. Its value is inlineToo if it has DeleteInlinePolicies.
	forceDetach Kind = "force-detach"
	// tagged is on a principal that may have the tag without which the resource does nothing.
	tagged Kind = "tagged"
)

const inlineToo = "inline"

func (r *reader) readForceDetach(resource *cfntemplate.Resource, targets []text, when *guard.Guard) {
	r.addEach(targets, forceDetach, []text{{"", when}})
	for _, option := range r.texts(props.DeleteInlinePolicies, resource.Properties.Get(props.DeleteInlinePolicies), when) {
		if !strings.EqualFold(option.text, "false") {
			r.addEach(targets, forceDetach, []text{{inlineToo, option.when}})
		}
	}
}

// readTag takes a narrowed resource, which has no tag that is plainly another.
func (r *reader) readTag(resource *cfntemplate.Resource, when *guard.Guard) {
	r.items("Tags", resource.Properties.Get("Tags"), when, func(tag any, when *guard.Guard) {
		if !strings.EqualFold(offline.Text(offline.Field(tag, "Value")), "false") {
			r.addEach(r.made(resource, when), tagged, []text{{"", when}})
		}
	})
}

// compareForceDetach adds what goes when a principal's last such resource does, and the principal stays.
func (d *Difference) compareForceDetach(k key, target string) {
	made := d.next.when(key{k.target, exists, ""})
	elsewhere := guard.Always.Without(made).Without(d.old.when(key{k.target, exists, ""}))
	acts := d.old.when(k).Without(d.next.when(key{k.target, forceDetach, ""})).And(elsewhere.Or(d.next.when(key{k.target, tagged, ""})))
	switch {
	case acts == guard.Never:
	case k.value != inlineToo:
		if acts.And(elsewhere) != guard.Never {
			d.NotAnalysed = append(d.NotAnalysed, "what else "+target+" holds, which the delete of its Custom::ForceDetach may detach (give --attach)")
		}
	default:
		d.Changes = append(d.Changes, Change{Fact: Fact{target, Setting, "every inline policy, by " + props.DeleteInlinePolicies, acts}})
		for _, e := range d.next.byTarget[k.target] {
			if when := acts.And(e.When); e.Kind == Kind(native.Inline) && when != guard.Never {
				d.Changes = append(d.Changes, Change{Fact: Fact{target, e.Kind, e.Value, when}})
			}
		}
	}
}
