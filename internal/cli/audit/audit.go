// Package audit answers "who has this policy?" for whole accounts.
package audit

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/aws/pace"
	"github.com/policylatch/policylatch/internal/cli/command"
	"github.com/policylatch/policylatch/internal/cli/session"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/engine/coverage"
)

// Command is "policylatch audit".
func Command() *cobra.Command {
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
	region := session.IdentityCenterFlag(cmd)
	cmd.RunE = session.Run(func(ctx context.Context, s *session.Session, args []string) (session.Result, error) {
		report, err := New(args)
		if err == nil {
			err = readEach(ctx, s, report, *region)
		}
		if err != nil {
			return session.Result{}, err
		}
		unknown := report.Close()
		if unknown != nil && len(report.Policies) == 1 {
			return session.Result{}, unknown
		}
		result := session.Result{JSON: report, Text: report.write, Gaps: report.gaps()}
		if s.Format == "csv" {
			result.Document, result.Text = report.WriteCSV, report.writeNotes
		}
		return result, unknown
	})
	return command.WithFormats(cmd, "text", "json", "csv")
}

// readEach reads one account after another, since any of them may ask for an MFA code.
func readEach(ctx context.Context, s *session.Session, report *Report, identityCenterRegion string) error {
	profiles := s.Profiles
	if len(profiles) == 0 {
		profiles = []string{""}
	}
	for _, profile := range profiles {
		one := *s
		one.Profile = profile
		// Each account has rate limits of its own.
		ctx := pace.With(ctx, pace.New())
		switch account, err := one.OpenAccount(ctx, identityCenterRegion); {
		case err != nil && len(profiles) == 1:
			return err
		case err != nil:
			report.Accounts = append(report.Accounts, Account{Profile: profile, Attachments: []Attachment{}, Inline: []Inline{}, NotChecked: coverage.Unread(err, "Everything")})
		case !report.Has(account.ID):
			report.Read(ctx, account)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

var stateColours = map[State]terminal.Colour{Claimed: terminal.Green, Unclaimed: terminal.Yellow, Unknown: terminal.Red}

func (r *Report) write(p *terminal.Page) {
	var attachments, accounts int
	states := map[State]int{}
	for _, account := range r.Accounts {
		if account.ID == "" {
			continue
		}
		accounts++
		if len(r.Accounts) > 1 {
			p.Line("%s", accountName(account))
		}
		var last attach.Policy
		for _, a := range account.Attachments {
			if !a.Policy.Is(last) {
				p.Line("%s", a.Policy)
				last = a.Policy
			}
			name := a.String()
			if a.Boundary {
				name += " (boundary)"
			}
			p.Row(stateColours[a.State], string(a.State), name, cmp.Or(strings.Join(a.Owners(), ", "), "-"), reach(a.Holder))
			attachments++
			states[a.State]++
		}
		if len(account.Inline) > 0 {
			p.Line("Inline policies, which are outside policylatch's care")
		}
		for _, inline := range account.Inline {
			p.Row(terminal.Plain, "inline", inline.String(), inline.Policy)
		}
		if len(r.Accounts) > 1 {
			p.Line("")
		}
	}
	summary := fmt.Sprintf("%s in %s: %d claimed, %d unclaimed", terminal.Count(attachments, "attachment"), terminal.Count(accounts, "account"), states[Claimed], states[Unclaimed])
	if states[Unknown] > 0 {
		summary += fmt.Sprintf(", %d unknown", states[Unknown])
	}
	p.Line("%s.", summary)
	r.writeNotes(p)
}

// reach says who else gets a policy through its holder.
func reach(holder Holder) string {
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

func (r *Report) writeNotes(p *terminal.Page) {
	for _, policy := range r.Unused {
		p.Line("Nobody has %s.", policy)
	}
	if len(r.Policies) > 0 {
		p.Line("Inline policies can grant the same access. They are outside policylatch's care, and their statements were not read.")
	}
	for _, account := range r.Accounts {
		for _, note := range account.Notes {
			p.Line("%s%s", r.prefix(account), note)
		}
	}
}

func accountName(account Account) string {
	if account.ID == "" {
		return "Profile " + account.Profile
	}
	return fmt.Sprintf("Account %s (%s)", account.ID, account.Profile)
}
