package cli

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"sync"

	"github.com/policylatch/policylatch/internal/cli/inventory"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/parallel"
)

// setMention is a permission set as a Target's String or Title has it. Elsewhere, as in an allow-list, the ARN is meant.
var setMention = regexp.MustCompile(`(permission-set/|ermission set ")(arn:[a-z-]+:sso:::permissionSet/[\w.-]+/ps-[\w-]+)`)

// setNames holds permission sets' names by their ARNs. The table knows only
// the ARNs, and people only the names.
type setNames struct{ sync.Map }

// of is a permission set's name, or "" if it is not known or the target is no set.
func (n *setNames) of(target attach.Target) string {
	name, _ := n.Load(target.Name)
	text, _ := name.(string)
	return text
}

// in puts the names in place of the ARNs, also within AWS's and the function's sentences.
func (n *setNames) in(text string) string {
	return setMention.ReplaceAllStringFunc(text, func(mention string) string {
		parts := setMention.FindStringSubmatch(mention)
		return parts[1] + cmp.Or(n.of(attach.Target{Name: parts[2]}), parts[2])
	})
}

// learnNames looks up the permission sets among the targets. A set whose name
// cannot be had, because it is deleted or the call is denied, keeps its ARN.
func (s *session) learnNames(ctx context.Context, targets ...attach.Target) {
	seen := map[attach.Target]bool{}
	sets := slices.DeleteFunc(slices.Clone(targets), func(t attach.Target) bool {
		repeated := seen[t]
		seen[t] = true
		return repeated || t.Kind != attach.PermissionSet || s.names.of(t) != "" || s.provider.IdentityCenterOff
	})
	const atOnce = 3
	_, _ = parallel.Each(len(sets), atOnce, func(i int) error {
		s.stage("Reading the names of permission sets", i, len(sets))
		name, err := inventory.Reader{SSO: s.provider.SSO}.SetName(s.scanner.Paced(ctx), sets[i])
		s.names.Store(sets[i].Name, name)
		if _, unusable := errors.AsType[*callFailure](err); unusable {
			return err // The others would fail in the same way.
		}
		return ctx.Err()
	})
}
