package session

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/aws/ssotarget"
	"github.com/policylatch/policylatch/internal/cli/inventory"
	"github.com/policylatch/policylatch/internal/core/assign"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/plan"
	"github.com/policylatch/policylatch/internal/engine/coverage"
	"github.com/policylatch/policylatch/internal/engine/drift"
	"github.com/policylatch/policylatch/internal/parallel"
	"github.com/policylatch/policylatch/internal/spec/lookup"
	"github.com/policylatch/policylatch/internal/spec/props"
	"github.com/policylatch/policylatch/internal/store/ledgers"
)

var (
	principalForm = regexp.MustCompile(`^(?:arn:[a-z-]+:iam::(\d{12}):)?(role|user|group)/(?:[!-~]*/)?([\w+=,.@-]{1,128})$`)
	setARNForm    = regexp.MustCompile(`^(?:permission-set/)?(arn:[a-z-]+:sso:::permissionSet/[\w.-]+/[\w.-]+)$`)
	setNameForm   = regexp.MustCompile(`^permission-set/([\w+=,.@-]{1,32})$`)
)

// Target reads a TARGET argument.
func (s *Session) Target(ctx context.Context, text string) (attach.Target, error) {
	if parts := principalForm.FindStringSubmatch(text); parts != nil {
		target := attach.Target{Kind: attach.Kind(parts[2]), Name: parts[3]}
		return target, s.checkAccount(ctx, target, parts[1])
	}
	if parts := setARNForm.FindStringSubmatch(text); parts != nil {
		return attach.Target{Kind: attach.PermissionSet, Name: parts[1]}, nil
	}
	parts := setNameForm.FindStringSubmatch(text)
	switch {
	case parts == nil:
		return attach.Target{}, fmt.Errorf("%s is not a target; give role/NAME, user/NAME, group/NAME, permission-set/NAME or an ARN", props.Quote(text))
	case s.Provider.IdentityCenterOff:
		return attach.Target{}, errors.New("permission sets are switched off in this install; set the provider's IdentityCenterRegion")
	}
	// Without the table the lookup remembers nothing, and so needs no right to write.
	target, err := lookup.New(s.Provider.IAM, s.Provider.SSO, nil, "", nil).PermissionSet(s.Scanner.Paced(ctx), parts[1])
	if fault, ok := errors.AsType[*props.Error](err); ok {
		return target, fmt.Errorf("the target %s; check the name and Identity Center's region, or give the set's ARN", fault.Cause)
	}
	return target, err
}

// checkAccount refuses an ARN of another account: IAM takes only the name, and
// would answer for this account's principal of that name.
func (s *Session) checkAccount(ctx context.Context, target attach.Target, account string) error {
	if account == "" {
		return nil
	}
	p, err := s.Scanner.Look(ctx, &ledger.Ledger{Target: target})
	if err == nil && !p.View.Missing && !strings.Contains(p.View.Identity.ARN, ":iam::"+account+":") {
		return fmt.Errorf("the target is in account %s, but your credentials see %s; give that account's --profile", account, p.View.Identity.ARN)
	}
	return err
}

// SurveyArgument is Survey of a TARGET argument.
func (s *Session) SurveyArgument(ctx context.Context, text string) (ledgers.Snapshot, *plan.State, error) {
	target, err := s.Target(ctx, text)
	if err != nil {
		return ledgers.Snapshot{}, nil, err
	}
	return s.Survey(ctx, target)
}

// Survey reads a target's ledger, and what AWS shows of it. A target that neither knows is an error.
func (s *Session) Survey(ctx context.Context, target attach.Target) (ledgers.Snapshot, *plan.State, error) {
	snapshot, err := s.Provider.Ledgers.Read(ctx, target)
	if err != nil {
		return snapshot, nil, err
	}
	p, err := s.Scanner.Look(ctx, snapshot.Ledger)
	if err == nil && p.View.Missing && snapshot.Ledger.Idle() {
		var ruled bool
		if ruled, err = s.HasRules(ctx, target); err == nil && !ruled {
			err = fmt.Errorf("%s does not exist, and nothing claims it; check the name and the account", target)
		}
	}
	return snapshot, p, err
}

// HasRules reports whether the target is a permission set that a rule assigns.
func (s *Session) HasRules(ctx context.Context, target attach.Target) (bool, error) {
	if target.Kind != attach.PermissionSet {
		return false, nil
	}
	rules, err := s.Provider.Rules.ReadRules(ctx, target)
	return len(drift.Rules(&assign.Set{Rules: rules})) > 0, err
}

// CompleteTargets offers the kinds for the first so many arguments. It asks
// nothing of AWS, since a shell waits for it.
func CompleteTargets(most int) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, typed string) (kinds []string, _ cobra.ShellCompDirective) {
		for _, kind := range []attach.Kind{attach.Role, attach.User, attach.Group, attach.PermissionSet} {
			if len(args) < most && strings.HasPrefix(string(kind), typed) {
				kinds = append(kinds, string(kind)+"/")
			}
		}
		return kinds, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
}

// LearnNames looks up the permission sets among the targets. A set that is deleted,
// or whose instance or key is, has no name to learn and keeps its ARN.
func (s *Session) LearnNames(ctx context.Context, targets ...attach.Target) coverage.Gaps {
	seen := map[attach.Target]bool{}
	sets := slices.DeleteFunc(slices.Clone(targets), func(t attach.Target) bool {
		repeated := seen[t]
		seen[t] = true
		return repeated || t.Kind != attach.PermissionSet || s.Names.Of(t) != "" || s.Provider.IdentityCenterOff
	})
	const atOnce = 3
	ctx = s.Scanner.Paced(ctx)
	_, err := parallel.Each(len(sets), atOnce, func(i int) error {
		s.Progress("Reading the names of permission sets", i, len(sets))
		name, err := inventory.Reader{SSO: s.Provider.SSO}.SetName(ctx, sets[i])
		s.Names.Store(sets[i].Name, name)
		if err == nil || ssotarget.NotFound(err) || ssotarget.KeyAdvice("", err) != "" {
			return nil
		}
		if advice, _ := (ssotarget.Adapter{Client: s.Provider.SSO}).InstanceAdvice(ctx, sets[i]); advice != "" {
			return nil
		}
		return err
	})
	return coverage.Unread(err, "the names of permission sets")
}
