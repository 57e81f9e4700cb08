package offline

import (
	"cmp"
	"fmt"
	"regexp"

	"github.com/spf13/cobra"
)

var (
	accountID  = regexp.MustCompile(`^\d{12}$`)
	regionName = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`)
)

// SimulateCommand returns the command that deploys templates on the simulator.
func SimulateCommand() *cobra.Command {
	var (
		flags   []argument
		account string
		serial  bool
	)
	cmd := &cobra.Command{
		Use:   "simulate [STACK=]TEMPLATE [NEXT...]",
		Short: "Deploy templates on a simulated account and show what is attached and detached",
		Long: `Deploy templates in turn through the real function, on a simulated AWS account, and
show the stack events, each attach and detach, and the policies before and after.
It needs no credentials and makes no network call.

Each template updates the stack of the one before it, at first "` + defaultStack + `"; STACK=TEMPLATE
names another. Targets, policies and exports that a template only refers to are
assumed to exist, and resource types that are not simulated are passed over. The
simulated provider allows every policy, target, boundary and removal, whereas a real
one's AllowedRemovals is none by default. The function's own waits, such as
SettleSeconds, take no real time.

--attach, --detach, --delete, --expect and --expect-gone act where they stand among
the templates. A TARGET is role/NAME, user/NAME, group/NAME, permission-set/NAME or
an ARN; NAME may be a logical id. A POLICY is a name or an ARN, and boundary:POLICY
is a permissions boundary. A parameter holds for every template that declares it;
given again, its new value holds from the template that it follows.

The exit status is 1 if a deploy or a delete fails, or an expectation does not hold.`,
		Example: `  policylatch simulate deployed.yaml edited.yaml
  policylatch simulate web=app.yaml jobs=app.yaml --delete web
  policylatch simulate --attach role/app=AdministratorAccess exclusive.yaml \
      --expect role/app=AmazonS3ReadOnlyAccess`,
		Args:         needTemplate,
		SilenceUsage: true,
		RunE: func(cmd *cobra.Command, templates []string) error {
			out, err := newOutput(cmd)
			if err != nil {
				return err
			}
			steps, err := readSteps(templates, flags)
			if err != nil {
				return err
			}
			h, err := chooseHome(cmd, account, steps)
			if err != nil {
				return err
			}
			return interruptible(cmd.Context(), func() error {
				return inVirtualTime(func() error { return simulate(out, h, steps, serial) })
			})
		},
	}
	set := cmd.Flags()
	set.SortFlags = false
	for _, f := range []struct{ name, short, usage string }{
		{parameterArgument, "p", "a parameter's value, as `NAME=VALUE`"},
		{attachAction, "", "attach by hand, as `TARGET=POLICY,...`"},
		{detachAction, "", "detach by hand, as `TARGET=POLICY,...`"},
		{deleteAction, "", "delete a `STACK`"},
		{expectAction, "", "fail unless a target has just these, as `TARGET=[POLICY,...]`"},
		{expectGoneAction, "", "fail if a `TARGET` still exists"},
	} {
		set.VarP(orderedFlag{f.name, "string", set.Args, &flags}, f.name, f.short, f.usage)
	}
	set.VarPF(orderedFlag{rollBackArgument, "bool", set.Args, &flags}, rollBackArgument, "",
		"make the deploy before it fail at its end, and roll back").NoOptDefVal = "true"
	set.StringVar(&account, "account", "", "the account's `ID` (default: the first in the templates' ARNs)")
	set.BoolVar(&serial, "serial", false, "change one resource at a time, so that stack events come in a fixed order")
	return cmd
}

// chooseHome takes the account from the flags, the root's --region among them, and else from the templates.
func chooseHome(cmd *cobra.Command, account string, steps []*step) (h home, err error) {
	if h.account = account; account != "" && !accountID.MatchString(account) {
		return h, fmt.Errorf("--account is %q; give 12 digits", account)
	}
	if flag := cmd.Flag("region"); flag != nil && flag.Changed {
		if h.region = flag.Value.String(); !regionName.MatchString(h.region) {
			return h, fmt.Errorf("--region is %q; give a region such as eu-west-1", h.region)
		}
	}
	for _, s := range steps {
		if s.action == deployAction {
			guess := guessHome(s.template, s.parameters)
			h.partition, h.account, h.instance = cmp.Or(h.partition, guess.partition), cmp.Or(h.account, guess.account), cmp.Or(h.instance, guess.instance)
		}
	}
	return h.withDefaults(), nil
}
