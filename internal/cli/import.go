package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/aws/pace"
	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/cli/adopt"
	"github.com/policylatch/policylatch/internal/cli/command"
	"github.com/policylatch/policylatch/internal/cli/installs"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/engine/stackwalk"
)

// environmentBytes is what all of a Lambda function's variables may hold, the allow-lists among them.
const environmentBytes = 4096

func (o *options) importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import TARGET...",
		Short: "Print a template that adopts what is attached to the targets now",
		Long: "Print a template that adopts the targets' present attachments and boundaries. Deploying it changes none of them.\n" +
			"In a TARGET, * stands for any text. --output is yaml or json.\n" +
			"What was left out, and the allow-list entries that the install lacks, go to standard error. It changes nothing in AWS.",
		Example: "  policylatch import 'role/app-*' permission-set/Developers > adopted.yaml",
		Args:    arguments(1, many), ValidArgsFunction: completeTargets(many),
	}
	region := identityCenterFlag(cmd)
	directory := cmd.Flags().String("directory", "", "write each template to a file in this new or empty `directory`")
	cmd.RunE = o.bounded(func(ctx context.Context, c *console, args []string) error {
		selection, err := adopt.Select(args)
		if err != nil {
			return err
		}
		if err := checkEmpty(*directory); err != nil {
			return err
		}
		ctx = pace.With(ctx, pace.New())
		account, err := o.openAccount(ctx, c, *region)
		if err != nil {
			return err
		}
		result, err := account.planImport(ctx, selection)
		if err != nil {
			return err
		}
		c.clearProgress()
		written, err := writeTemplates(c, result.Templates, o.output, *directory)
		if err != nil {
			return err
		}
		var limits attach.Limits
		if account.provider != nil && !account.tableOnly {
			limits = account.provider.Limits
		}
		return c.write(c.notes, func(p *page) {
			writeLeftOut(p, result.LeftOut)
			writeNeeds(p, adopt.Needs(limits, result.Templates...))
			for _, note := range append(result.Notes, written...) {
				p.line("%s", note)
			}
		})
	})
	return command.WithFormats(cmd, "yaml", "json")
}

func (a *wholeAccount) planImport(ctx context.Context, selection adopt.Selection) (adopt.Result, error) {
	if a.claimsErr != nil {
		return adopt.Result{}, a.claimsErr
	}
	stacks := stackwalk.Walker{Client: cloudformation.NewFromConfig(retry.Configure(a.aws)), Progress: a.stage}
	source := adopt.Source{Account: a.Account, Home: a.aws.Region, Stacks: stacks}
	regions, regionsErr := installs.Regions(ctx, a.aws)
	if regionsErr != nil && !denied(regionsErr) {
		return adopt.Result{}, regionsErr
	}
	source.Regions = append(regions, a.aws.Region, a.SSO.Options().Region)
	result, err := adopt.Plan(ctx, source, selection)
	if regionsErr != nil {
		result.Notes = append(result.Notes, fmt.Sprintf("Only the stacks in %s were read, because account:ListRegions was denied. "+
			"If a stack elsewhere declares these policies itself, take them out of the template.", strings.Join(slices.Compact(source.Regions), " and ")))
	}
	if slices.ContainsFunc(result.Templates, adopt.Template.HasSets) {
		result.Notes = append(result.Notes, "The deploy provisions each permission set, so its accounts also get any earlier change that they lack.")
		if a.provider != nil && a.provider.IdentityCenterOff {
			result.Notes = append(result.Notes, "Permission sets are switched off in this install. Set its IdentityCenterRegion before you deploy.")
		}
	}
	return result, err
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
func writeTemplates(c *console, templates []adopt.Template, format, directory string) (advice []string, err error) {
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
		resources, largest = resources+template.Resources(), max(largest, text.Len())
		if directory == "" {
			_, err = text.WriteTo(c.out)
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
	if largest > adopt.MaxBodyBytes {
		advice = append(advice, fmt.Sprintf("CloudFormation takes a template of over %d bytes only from S3: deploy with --s3-bucket.", adopt.MaxBodyBytes))
	}
	return append(advice, fmt.Sprintf("%s in %s. Deploy each template as a new stack: over an earlier import's stack, it would detach what that one adopted.",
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

func writeLeftOut(p *page, omissions []adopt.Omission) {
	if len(omissions) > 0 {
		p.line("Left out:")
	}
	for _, o := range omissions {
		policy := string(o.Policy)
		switch {
		case o.Boundary:
			policy += " (boundary)"
		case policy == "":
			policy = "-"
		}
		p.row(plain, string(o.Why), o.Entity.String(), policy, o.Detail)
	}
	if slices.ContainsFunc(omissions, func(o adopt.Omission) bool { return o.Why == adopt.InStack || o.Why == adopt.Unsure }) {
		for _, line := range safeSteps {
			p.line("%s", line)
		}
	}
}

func writeNeeds(p *page, needs adopt.AllowLists) {
	if len(needs) == 0 {
		return
	}
	p.line("Before you deploy, the provider's parameters need these entries:")
	size := 0
	for _, parameter := range slices.Sorted(maps.Keys(needs)) {
		entries := strings.Join(needs[parameter], ",")
		size += len(entries)
		p.row(plain, parameter, entries)
	}
	if size > environmentBytes*3/4 {
		p.line("The lists share Lambda's %d bytes of variables, and these take %d. Cover them with patterns, such as arn:*:iam::*:role/app-*.", environmentBytes, size)
	}
}
