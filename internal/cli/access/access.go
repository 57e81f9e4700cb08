// Package access answers "who can get into which account, with what?" for an organisation.
package access

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/aws/pace"
	"github.com/policylatch/policylatch/internal/cli/command"
	"github.com/policylatch/policylatch/internal/cli/orgaccess"
	"github.com/policylatch/policylatch/internal/cli/session"
)

// defaultTimeout replaces the other commands' hour, which a large organisation can outlast.
const defaultTimeout = "24h"

// filter is a flag that narrows the report.
type filter struct {
	flag, usage string
	values      *[]string
}

func filtersOf(q *orgaccess.Query) []filter {
	return []filter{
		{"account", "only this `account`, by name or id", &q.Accounts},
		{"ou", "only the accounts in or below this `unit`, by path or id", &q.Units},
		{"group", "only this `group`, by name or id", &q.Groups},
		{"user", "only what this `user` has, through groups too", &q.Users},
		{"permission-set", "only this `set`, by name or ARN; * stands for any text", &q.PermissionSets},
		{"policy", "only the sets that have this managed `policy`, attached or as the boundary", &q.Policies},
	}
}

// Command is "policylatch access".
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "access",
		Short: "List who has which permission set in which account, claimed or not",
		Long: "List who has which permission set in which account of the organisation, with the resources\n" +
			"that claim it and the set's policies. Run it in the management account, or as a delegated\n" +
			"administrator. It needs no install. Each flag that narrows it can be repeated.\n" +
			"--output is text, json, csv or html.\n" +
			"It changes nothing, and exits with 1 if anything could not be read.",
		Example: "  policylatch access --ou Root/Prod --members\n  policylatch access --user ana\n" +
			"  policylatch access --policy AdministratorAccess\n  policylatch access --output html > access.html",
		Args:              command.Arguments(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flag("timeout").Changed {
				return nil
			}
			return cmd.Flags().Set("timeout", defaultTimeout)
		},
	}
	var query orgaccess.Query
	for _, f := range filtersOf(&query) {
		// A name may hold commas, so a value is never split.
		cmd.Flags().StringArrayVar(f.values, f.flag, nil, f.usage)
	}
	cmd.Flags().BoolVar(&query.Members, "members", false, "also list the users in each group")
	rate := cmd.Flags().Float64("rate", pace.IdentityCenter, "Identity Center `calls` a second; AWS allows 20 to all callers together")
	region := session.IdentityCenterFlag(cmd)
	cmd.RunE = session.Run(func(ctx context.Context, s *session.Session, _ []string) (session.Result, error) {
		if err := checkFlags(&query, *rate); err != nil {
			return session.Result{}, err
		}
		limiters := pace.New()
		limiters.SetIdentityCenter(*rate)
		query.Members = query.Members || s.Format == "html"
		return run(pace.With(ctx, limiters), s, query, *region)
	})
	return command.WithFormats(cmd, "text", "json", "csv", "html")
}

func checkFlags(query *orgaccess.Query, rate float64) error {
	if !(rate >= 1) { // NaN too.
		return fmt.Errorf("--rate is %v; give 1 or more", rate)
	}
	for _, f := range filtersOf(query) {
		for i, value := range *f.values {
			if (*f.values)[i] = strings.TrimSpace(value); (*f.values)[i] == "" {
				return fmt.Errorf("--%s is blank; give a name, or leave the flag out", f.flag)
			}
		}
	}
	return nil
}

func run(ctx context.Context, s *session.Session, query orgaccess.Query, region string) (session.Result, error) {
	account, err := s.OpenAccount(ctx, region)
	if err != nil {
		return session.Result{}, err
	}
	report, gaps, err := orgaccess.Read(ctx, s, account, query)
	if err != nil {
		return session.Result{}, err
	}
	v := newView(report, s.Region)
	result := session.Result{JSON: report, Text: v.writeText, Gaps: gaps}
	switch s.Format {
	case "csv":
		result.Document, result.Text = v.writeCSV, v.writeSummary
	case "html":
		result.Document, result.Text = func(w io.Writer) error { return v.writeHTML(w, gaps.Sorted()) }, v.writeSummary
	}
	return result, nil
}
