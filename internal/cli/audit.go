package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/aws/pace"
	"github.com/policylatch/policylatch/internal/cli/audit"
	"github.com/policylatch/policylatch/internal/cli/command"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/attach"
)

func (o *options) auditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit [POLICY...]",
		Short: "List everyone in the account who has a policy, claimed or not",
		Long: "List every role, user, group and permission set that has a policy attached, or as its boundary,\n" +
			"whether or not a resource claims it. With no POLICY, list every attachment.\n" +
			"POLICY is an ARN, a name or PATH/NAME, in which * stands for any text.\n" +
			"Several --profile give one report. --output is text, json or csv.\n" +
			"It changes nothing, and exits with 1 if anything could not be read.",
		Example:           "  policylatch audit AdministratorAccess\n  policylatch audit --profile prod --profile staging --output csv",
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	region := identityCenterFlag(cmd)
	cmd.RunE = o.bounded(func(ctx context.Context, c *console, args []string) error {
		report, err := audit.New(args)
		if err != nil {
			return err
		}
		if err := o.auditEach(ctx, c, report, *region); err != nil {
			return err
		}
		unknown := report.Close()
		if unknown != nil && len(report.Policies) == 1 {
			return unknown
		}
		if o.output == "csv" {
			err = cmp.Or(c.write(c.notes, func(p *page) { writeAuditNotes(p, report) }), report.WriteCSV(c.out))
		} else {
			err = c.show(report, func(p *page) { writeAudit(p, report) })
		}
		if err = cmp.Or(err, unknown); err == nil && !report.Finished {
			return errors.New("the report is not complete; see what was not checked")
		}
		return err
	})
	return command.WithSeveralProfiles(command.WithFormats(cmd, "text", "json", "csv"))
}

// auditEach reads one account after another, since any of them may ask for an MFA code.
func (o *options) auditEach(ctx context.Context, c *console, report *audit.Report, identityCenterRegion string) error {
	profiles := o.profiles
	if len(profiles) == 0 {
		profiles = []string{""}
	}
	for _, profile := range profiles {
		one := *o
		one.profile = profile
		// Each account has rate limits of its own.
		ctx := pace.With(ctx, pace.New())
		switch account, err := one.openAccount(ctx, c, identityCenterRegion); {
		case err != nil && len(profiles) == 1:
			return err
		case err != nil:
			report.AddUnreachable(profile, plainly(err))
		case !report.Has(account.ID):
			report.Read(ctx, account.Account, account.claimsErr, plainly)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

var stateColours = map[audit.State]colour{audit.Claimed: green, audit.Unclaimed: yellow, audit.Unknown: red}

func writeAudit(p *page, report *audit.Report) {
	var attachments, claimed, unknown, accounts int
	for _, account := range report.Accounts {
		if account.ID == "" {
			continue
		}
		accounts++
		if len(report.Accounts) > 1 {
			p.line("%s", accountName(account))
		}
		var last attach.Policy
		for _, a := range account.Attachments {
			if !a.Policy.Is(last) {
				p.line("%s", a.Policy)
				last = a.Policy
			}
			name := a.String()
			if a.Boundary {
				name += " (boundary)"
			}
			p.row(stateColours[a.State], string(a.State), name, cmp.Or(strings.Join(a.Owners(), ", "), "-"), reach(a.Holder))
			attachments++
			switch a.State {
			case audit.Claimed:
				claimed++
			case audit.Unknown:
				unknown++
			}
		}
		if len(account.Inline) > 0 {
			p.line("Inline policies, which are outside policylatch's care")
		}
		for _, inline := range account.Inline {
			p.row(plain, "inline", inline.String(), inline.Policy)
		}
		if len(report.Accounts) > 1 {
			p.line("")
		}
	}
	summary := fmt.Sprintf("%s in %s: %d claimed, %d unclaimed", terminal.Count(attachments, "attachment"), terminal.Count(accounts, "account"),
		claimed, attachments-claimed-unknown)
	if unknown > 0 {
		summary += fmt.Sprintf(", %d unknown", unknown)
	}
	p.line("%s.", summary)
	writeAuditNotes(p, report)
}

// reach says who else gets a policy through its holder.
func reach(holder audit.Holder) string {
	switch {
	case len(holder.Accounts) > 0:
		return "accounts: " + strings.Join(holder.Accounts, ", ")
	case holder.Target.Kind == attach.PermissionSet:
		return "in no account"
	case len(holder.Members) > 0:
		return "members: " + strings.Join(holder.Members, ", ")
	}
	return ""
}

func writeAuditNotes(p *page, report *audit.Report) {
	for _, policy := range report.Unused {
		p.line("Nobody has %s.", policy)
	}
	if len(report.Policies) > 0 {
		p.line("Inline policies can grant the same access. They are outside policylatch's care, and their statements were not read.")
	}
	for _, account := range report.Accounts {
		where := ""
		if len(report.Accounts) > 1 {
			where = accountName(account) + ": "
		}
		notChecked := slices.Clone(account.NotChecked)
		for i := range notChecked {
			notChecked[i] = "Not checked: " + notChecked[i]
		}
		for _, note := range slices.Concat(account.Notes, notChecked) {
			p.line("%s%s", where, note)
		}
	}
}

func accountName(account audit.Account) string {
	if account.ID == "" {
		return "Profile " + account.Profile
	}
	return fmt.Sprintf("Account %s (%s)", account.ID, account.Profile)
}
