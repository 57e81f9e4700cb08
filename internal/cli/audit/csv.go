package audit

import (
	"encoding/csv"
	"io"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/terminal"
)

// WriteCSV writes one row for each attachment and inline policy.
func (r *Report) WriteCSV(w io.Writer) error {
	rows := [][]string{{"account", "profile", "target", "arn", "use", "policy", "state", "claimed_by", "accounts", "members"}}
	for _, account := range r.Accounts {
		add := func(holder Holder, use, policy, state string, owners []string) {
			row := []string{
				account.ID, account.Profile, holder.String(), holder.ARN, use, policy, state,
				strings.Join(owners, " "), strings.Join(holder.Accounts, " "), strings.Join(holder.Members, " "),
			}
			for i := range row {
				row[i] = terminal.AsCell(row[i])
			}
			rows = append(rows, row)
		}
		for _, a := range account.Attachments {
			use := "attached"
			if a.Boundary {
				use = "boundary"
			}
			add(a.Holder, use, string(a.Policy), string(a.State), a.Owners())
		}
		for _, inline := range account.Inline {
			add(inline.Holder, "inline", inline.Policy, "unmanaged", nil)
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// Owners spells the claims as STACK/RESOURCE.
func (a Attachment) Owners() []string {
	var owners []string
	for _, claim := range a.Claims {
		owners = append(owners, claim.Name)
	}
	return owners
}
