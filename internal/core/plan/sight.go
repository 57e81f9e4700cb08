package plan

import (
	"maps"
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/targets"
)

// See takes a new view. Our own changes can make a list of several pages skip
// somebody else's policy, which a claim would then take for its own; so what
// lists showed within the last minute is added to such a view.
func (p *Plan) See(view targets.View) {
	l := p.Ledger
	p.View = view
	if l.Sighted == nil {
		l.Sighted = map[attach.Policy]time.Time{}
	}
	for _, policy := range view.Policies {
		l.Sighted[policy] = p.Now
	}
	maps.DeleteFunc(l.Sighted, func(policy attach.Policy, at time.Time) bool {
		ours, changed := p.latest(attaching(policy))
		return p.Now.Sub(at) > Memory || changed && ours.Action == targets.Detach || l.Attachment(policy) != nil && !p.found(policy)
	})
	if !view.Paged || view.Identity.ID != l.Principal.ID {
		return
	}
	for _, policy := range slices.Sorted(maps.Keys(l.Sighted)) {
		if !policy.In(p.View.Policies) {
			p.View.Policies = append(p.View.Policies, policy)
		}
	}
}
