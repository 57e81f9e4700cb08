package cli

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/plan"
	"github.com/policylatch/policylatch/internal/spec/lookup"
	"github.com/policylatch/policylatch/internal/spec/props"
	"github.com/policylatch/policylatch/internal/store/ledgers"
)

var (
	principalForm = regexp.MustCompile(`^(?:arn:[a-z-]+:iam::(\d{12}):)?(role|user|group)/(?:[!-~]*/)?([\w+=,.@-]{1,128})$`)
	setARNForm    = regexp.MustCompile(`^(?:permission-set/)?(arn:[a-z-]+:sso:::permissionSet/[\w.-]+/[\w.-]+)$`)
	setNameForm   = regexp.MustCompile(`^permission-set/([\w+=,.@-]{1,32})$`)
)

// target reads a TARGET argument.
func (s *session) target(ctx context.Context, text string) (attach.Target, error) {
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
	case s.provider.IdentityCenterOff:
		return attach.Target{}, errors.New("permission sets are switched off in this install; set the provider's IdentityCenterRegion")
	}
	// Without the table the lookup remembers nothing, and so needs no right to write.
	target, err := lookup.New(s.provider.IAM, s.provider.SSO, nil, "", nil).PermissionSet(s.scanner.Paced(ctx), parts[1])
	if fault, ok := errors.AsType[*props.Error](err); ok {
		return target, fmt.Errorf("the target %s; check the name and Identity Center's region, or give the set's ARN", fault.Cause)
	}
	return target, err
}

// checkAccount refuses an ARN of another account: IAM takes only the name, and
// would answer for this account's principal of that name.
func (s *session) checkAccount(ctx context.Context, target attach.Target, account string) error {
	if account == "" {
		return nil
	}
	p, err := s.scanner.Look(ctx, &ledger.Ledger{Target: target})
	if err == nil && !p.View.Missing && !strings.Contains(p.View.Identity.ARN, ":iam::"+account+":") {
		return fmt.Errorf("the target is in account %s, but your credentials see %s; give that account's --profile", account, p.View.Identity.ARN)
	}
	return err
}

func (s *session) surveyArgument(ctx context.Context, text string) (ledgers.Snapshot, *plan.State, error) {
	target, err := s.target(ctx, text)
	if err != nil {
		return ledgers.Snapshot{}, nil, err
	}
	return s.survey(ctx, target)
}

// survey reads a target's ledger, and what AWS shows of it. A target that neither knows is an error.
func (s *session) survey(ctx context.Context, target attach.Target) (ledgers.Snapshot, *plan.State, error) {
	snapshot, err := s.provider.Ledgers.Read(ctx, target)
	if err != nil {
		return snapshot, nil, err
	}
	p, err := s.scanner.Look(ctx, snapshot.Ledger)
	if err == nil && p.View.Missing && snapshot.Ledger.Idle() {
		err = fmt.Errorf("%s does not exist, and nothing claims it; check the name and the account", target)
	}
	return snapshot, p, err
}

// completeTargets offers the kinds for the first so many arguments. It asks
// nothing of AWS, since a shell waits for it.
func completeTargets(most int) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, typed string) (kinds []string, _ cobra.ShellCompDirective) {
		for _, kind := range []attach.Kind{attach.Role, attach.User, attach.Group, attach.PermissionSet} {
			if len(args) < most && strings.HasPrefix(string(kind), typed) {
				kinds = append(kinds, string(kind)+"/")
			}
		}
		return kinds, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
}
