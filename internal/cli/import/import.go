// Package importcmd writes templates that bring an account's present attachments
// under management. Deploying one changes no attachment.
package importcmd

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/aws/pace"
	"github.com/policylatch/policylatch/internal/cli/command"
	"github.com/policylatch/policylatch/internal/cli/installs"
	"github.com/policylatch/policylatch/internal/cli/session"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/attach"
)

// environmentBytes is what all of a Lambda function's variables may hold, the allow-lists among them.
const environmentBytes = 4096

// Command is "policylatch import".
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import TARGET...",
		Short: "Print a template that adopts what is attached to the targets now",
		Long: "Print a template that adopts the targets' present attachments and boundaries. Deploying it changes none of them.\n" +
			"In a TARGET, * stands for any text. --output is yaml or json.\n" +
			"What was left out, and the allow-list entries that the install lacks, go to standard error. It changes nothing in AWS.",
		Example: "  policylatch import 'role/ecs*' permission-set/Developers > adopted.yaml\n  policylatch import --assignments --by-ou 'permission-set/*'",
		Args:    command.Arguments(1, command.Many), ValidArgsFunction: session.CompleteTargets(command.Many),
	}
	var o options
	o.identityCenter = session.IdentityCenterFlag(cmd)
	o.regions.AddFlag(cmd, "stacks that declare the policies themselves")
	cmd.Flags().StringVar(&o.directory, "directory", "", "write each template to a file in this new or empty `directory`")
	cmd.Flags().BoolVar(&o.assignments, "assignments", false, "adopt the permission sets' account assignments, in place of their policies")
	cmd.Flags().BoolVar(&o.byUnit, "by-ou", false, "with --assignments, name units where they fit, which also grants access in their future accounts")
	cmd.RunE = session.Run(o.run)
	return command.WithFormats(cmd, "yaml", "json")
}

type options struct {
	identityCenter      *string
	regions             installs.Regions
	directory           string
	assignments, byUnit bool
}

func (o *options) run(ctx context.Context, s *session.Session, args []string) (session.Result, error) {
	selection, err := Select(args)
	var sets []string
	switch {
	case o.assignments && err == nil:
		sets, err = selection.permissionSets()
	case o.byUnit && !o.assignments:
		err = errors.New("--by-ou needs --assignments")
	}
	if err := cmp.Or(err, checkEmpty(o.directory)); err != nil {
		return session.Result{}, err
	}
	ctx = pace.With(ctx, pace.New())
	account, err := s.OpenAccount(ctx, *o.identityCenter)
	if err := cmp.Or(err, account.ClaimsErr); err != nil {
		return session.Result{}, err
	}
	var result Result
	source, steps := Source{account, s.AWS, o.regions}, safeSteps
	if o.assignments {
		steps = assignmentSteps
		result, err = planAssignments(ctx, s, source, sets, o.byUnit)
	} else {
		result, err = Plan(ctx, source, selection)
	}
	if err != nil {
		return session.Result{}, err
	}
	if result.Gaps.Partial() {
		// The template could adopt what an unread stack declares, and that stack would then detach it.
		return session.Result{Gaps: result.Gaps}, errors.New("no template was written, since it could be wrong without what was not checked")
	}
	if slices.ContainsFunc(result.Templates, Template.HasSets) {
		result.Notes = append(result.Notes, "The deploy provisions each permission set, so its accounts also get any earlier change that they lack.")
		if s.Provider != nil && s.Provider.IdentityCenterOff {
			result.Notes = append(result.Notes, "Permission sets are switched off in this install. Set its IdentityCenterRegion before you deploy.")
		}
	}
	var limits attach.Limits
	if s.Provider != nil && !s.TableOnly {
		limits = s.Provider.Limits
	}
	var advice []string
	return session.Result{
		Gaps: result.Gaps,
		Document: func(w io.Writer) (err error) {
			advice, err = writeTemplates(w, result.Templates, s.Format, o.directory)
			return err
		},
		Text: func(p *terminal.Page) {
			writeLeftOut(p, result.LeftOut, steps)
			writeNeeds(p, Needs(limits, result.Templates...))
			for _, note := range append(result.Notes, advice...) {
				p.Line("%s", note)
			}
		},
	}, nil
}

// checkEmpty keeps a new import from replacing an earlier one's template, whose
// next deploy would then detach all that it had adopted.
func checkEmpty(directory string) error {
	if directory == "" {
		return nil
	}
	entries, err := os.ReadDir(directory)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err == nil && len(entries) > 0:
		return fmt.Errorf("--directory %s is not empty; give a new one, so that no earlier template is replaced", directory)
	}
	return err
}

// writeTemplates returns the sentences that say how to deploy them.
func writeTemplates(out io.Writer, templates []Template, format, directory string) (advice []string, err error) {
	if len(templates) == 0 {
		return []string{"There is nothing to import, so no template was written."}, nil
	}
	resources, largest := 0, 0
	for i, template := range templates {
		var text bytes.Buffer
		if i > 0 && format == "yaml" && directory == "" {
			text.WriteString("---\n")
		}
		if err := template.Write(&text, format); err != nil {
			return nil, err
		}
		resources, largest = resources+len(template), max(largest, text.Len())
		if directory == "" {
			_, err = text.WriteTo(out)
		} else if err = os.MkdirAll(directory, 0o750); err == nil {
			err = os.WriteFile(filepath.Join(directory, fmt.Sprintf("import-%02d.%s", i+1, format)), text.Bytes(), 0o600)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(templates) > 1 && directory == "" {
		advice = append(advice, "That is too much for one stack, so the output is several templates, one after another. --directory writes a file for each.")
	}
	if largest > MaxBodyBytes {
		advice = append(advice, fmt.Sprintf("CloudFormation takes a template of over %d bytes only from S3: deploy with --s3-bucket.", MaxBodyBytes))
	}
	return append(advice, fmt.Sprintf("%s in %s. Deploy each template as a new stack: over an earlier import's stack, it would remove what that one adopted.",
		terminal.Count(resources, "resource"), terminal.Count(len(templates), "template"))), nil
}

// safeSteps move an attachment out of a native resource with no moment without access.
var safeSteps = []string{
	"To move a policy that a stack declares, deploy these one at a time (docs/migrating.md has the templates):",
	"1. Attach a temporary copy of the policy. On a permission set, put its statements in the set's InlinePolicy.",
	"2. Take the policy out of the native property. CloudFormation detaches it, whoever claims it.",
	"3. Add a policylatch resource for the policy, and remove the copy.",
	"Leave a boundary in its stack: no copy can stand in for it, so the target would have none between the steps.",
}

// assignmentSteps move assignments out of native resources. No step deletes one.
var assignmentSteps = []string{
	"To move an assignment that a stack declares, do these one at a time (docs/migrating.md has the templates):",
	"1. Give each AWS::SSO::Assignment DeletionPolicy: Retain, and deploy.",
	"2. Take those resources out of the template, and deploy. The assignments stay.",
	"3. Run this import again, and deploy its template.",
}

func writeLeftOut(p *terminal.Page, omissions []Omission, steps []string) {
	if len(omissions) > 0 {
		p.Line("Left out:")
	}
	for _, o := range omissions {
		p.Row(terminal.Plain, string(o.Why), o.Target, o.What, o.Detail)
	}
	if slices.ContainsFunc(omissions, func(o Omission) bool { return o.Why == InStack || o.Why == Unsure }) {
		for _, line := range steps {
			p.Line("%s", line)
		}
	}
}

// powerful are AWS's policies with which a principal can do, or can grant itself, nearly anything.
var powerful = []string{"AdministratorAccess", "PowerUserAccess", "IAMFullAccess", "AWSSSOMasterAccountAdministrator", "AWSSSOMemberAccountAdministrator", "AWSOrganizationsFullAccess"}

func writeNeeds(p *terminal.Page, needs AllowLists) {
	if len(needs) == 0 {
		return
	}
	p.Line("Before you deploy, the provider's parameters need these entries:")
	size := 0
	for _, parameter := range slices.Sorted(maps.Keys(needs)) {
		entries := strings.Join(needs[parameter], ",")
		size += len(entries)
		p.Row(terminal.Plain, parameter, entries)
	}
	if len(needs["AllowedAssignments"]) > 0 {
		p.Line("Warning: every deployer could then give each of those sets to that group or user anywhere in the account or unit beside it.")
	} else if len(needs["AllowedPolicies"])+len(needs["AllowedTargets"]) > 0 {
		p.Line("Warning: the lists allow every listed policy on every listed target, for everybody who can deploy.")
	}
	for _, policy := range needs["AllowedPolicies"] {
		if slices.Contains(powerful, attach.Policy(policy).Name()) {
			p.Line("Warning: every deployer could then put %s on every allowed target. To avoid that, leave the targets that have it out of the import.", attach.Policy(policy).Name())
		}
	}
	if size > environmentBytes*3/4 {
		p.Line("The lists share Lambda's %d bytes of variables, and these take %d. Cover them with patterns, such as arn:*:iam::*:role/app-* or ReadOnly:group/*:*.", environmentBytes, size)
	}
}
