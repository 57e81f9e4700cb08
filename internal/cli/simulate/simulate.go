// Package simulate is the command that deploys templates on a simulated account, and narrates it.
package simulate

import (
	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/cli/offline"
)

// Command returns the command that deploys templates on the simulator.
func Command() *cobra.Command {
	var (
		flags  []argument
		serial bool
	)
	cmd := &cobra.Command{
		Use:   "simulate [STACK=]TEMPLATE [NEXT...]",
		Short: "Deploy templates on a simulated account and show what is attached and detached",
		Long: `Deploy templates in turn through the real function, on a simulated AWS account, and
show the stack events, each attach and detach, and the policies before and after.
It needs no credentials and makes no network call.

Each template updates the stack of the one before it, at first "` + offline.DefaultStack + `"; STACK=TEMPLATE
names another. A folder that cdk synth wrote stands for its stacks, in their order.
Targets, policies and exports that a template only refers to are assumed to exist, and
resources that hold no managed policy are passed over. Without --provider or the
POLICYLATCH_ALLOWED_* variables, the simulated provider allows everything, whereas a
real one's AllowedRemovals is none by default. The function's waits take no real time.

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
		Args:         offline.NeedTemplate,
		SilenceUsage: true,
	}
	set := cmd.Flags()
	set.SortFlags = false
	for _, f := range []struct{ name, short, usage string }{
		{offline.ParameterFlag, "p", offline.ParameterUsage},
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
	set.BoolVar(&serial, "serial", false, "change one resource at a time, so that stack events come in a fixed order")
	return offline.WithRun(cmd, func(out *offline.Output, provider offline.Install, templates []string) error {
		steps, err := readSteps(out, templates, flags)
		if err != nil {
			return err
		}
		return offline.InVirtualTime(func() error { return simulate(out, provider, steps, serial) })
	})
}
