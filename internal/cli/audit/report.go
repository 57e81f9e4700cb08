package audit

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/inventory"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/engine/coverage"
	"github.com/policylatch/policylatch/internal/parallel"
)

// Report covers one or more accounts.
type Report struct {
	// Policies are the POLICY arguments. With none, every attachment is listed.
	Policies []string  `json:"policies"`
	Accounts []Account `json:"accounts"`
	// Unused are the arguments that name a policy which exists, and which nobody has.
	Unused []string `json:"unused,omitempty"`
	// Finished is false if anything could not be read.
	Finished bool `json:"finished"`

	// held and exists hold the arguments that an attachment, and any policy, matched.
	held, exists map[string]bool
	// known is every policy that was listed, for a suggestion.
	known []attach.Policy
}

// Account is one account's part of a report.
type Account struct {
	ID          string       `json:"account"`
	Profile     string       `json:"profile,omitempty"`
	Attachments []Attachment `json:"attachments"`
	// Inline covers every target, or with POLICY arguments those in Attachments.
	Inline []Inline `json:"inline"`
	// Notes say what was rightly not read. NotChecked says what should have been, and why it was not.
	Notes      []string      `json:"notes,omitempty"`
	NotChecked coverage.Gaps `json:"notChecked,omitempty"`
}

// Holder is the role, user, group or permission set of an entry.
type Holder struct {
	Target attach.Target `json:"target"`
	Name   string        `json:"name"`
	ARN    string        `json:"arn"`
	// Accounts are a permission set's, and Members a group's users.
	Accounts []string `json:"accounts,omitempty"`
	Members  []string `json:"members,omitempty"`
}

// String spells the holder as a TARGET argument does.
func (h Holder) String() string { return string(h.Target.Kind) + "/" + h.Name }

// State says whether a resource claims an attachment.
type State string

// The states.
const (
	Claimed   State = "claimed"
	Unclaimed State = "unclaimed"
	// Unknown is the state of every attachment when the table could not be read.
	Unknown State = "unknown"
)

// Attachment is one managed policy on one target.
type Attachment struct {
	Holder
	Policy   attach.Policy     `json:"policy"`
	Boundary bool              `json:"boundary"`
	State    State             `json:"state"`
	Claims   []inventory.Claim `json:"claims"`
}

// Inline is an inline policy, which policylatch neither attaches nor reads.
type Inline struct {
	Holder
	Policy string `json:"policy"`
}

// New starts a report on the POLICY arguments.
func New(policies []string) (*Report, error) {
	r := &Report{Policies: []string{}, Accounts: []Account{}, held: map[string]bool{}, exists: map[string]bool{}}
	for _, policy := range policies {
		if policy = strings.TrimSpace(policy); policy == "" {
			return nil, errors.New("a POLICY is blank; give an ARN, a name or PATH/NAME, or no argument for every attachment")
		}
		if !slices.Contains(r.Policies, policy) {
			r.Policies = append(r.Policies, policy)
		}
	}
	return r, nil
}

// Has reports whether the account is in the report already, through another profile.
func (r *Report) Has(id string) bool {
	return slices.ContainsFunc(r.Accounts, func(a Account) bool { return a.ID == id })
}

// Read adds an account. A service that fails does not hide what the others
// showed: its error goes into NotChecked.
func (r *Report) Read(ctx context.Context, source inventory.Account) {
	account := Account{ID: source.ID, Profile: source.Profile, Attachments: []Attachment{}, Inline: []Inline{}}
	unchecked := func(what string, err error) {
		account.NotChecked = append(account.NotChecked, coverage.Unread(err, "%s", what)...)
	}
	var (
		principals, sets []inventory.Entity
		iamErr, setsErr  error
	)
	// IAM and Identity Center have separate rate limits.
	unchecked("Everything", parallel.All(
		func() error { principals, iamErr = source.Principals(ctx); return nil },
		func() error {
			sets, account.Notes, setsErr = source.ReadSets(ctx, inventory.SetQuery{Holding: r.covers, Reach: true})
			return nil
		},
	))
	unchecked("Roles, users and groups", iamErr)
	unchecked("Permission sets", setsErr)

	claimsErr := source.UnknownClaims(principals)
	if claimsErr == nil && source.Claims == nil {
		// Only the principals show that no other region has an install.
		if claimsErr = iamErr; iamErr == nil {
			account.Notes = append(account.Notes, "policylatch is not installed in this account, so nothing is claimed.")
		}
	}
	unchecked("Claims", claimsErr)

	for _, entity := range slices.Concat(principals, sets) {
		if r.covers(entity) {
			r.list(&account, entity, source.Claims, claimsErr == nil)
		}
	}
	slices.SortStableFunc(account.Attachments, func(a, b Attachment) int { return cmp.Compare(a.Policy.Key(), b.Policy.Key()) })
	if iamErr == nil {
		unchecked("Whether the policies exist", r.lookForUnheld(ctx, source))
	}
	r.Accounts = append(r.Accounts, account)
}

// covers reports whether the entity belongs in the report.
func (r *Report) covers(entity inventory.Entity) bool {
	return len(r.Policies) == 0 || slices.ContainsFunc(entity.Uses(), func(use inventory.Use) bool { return len(r.spelling(use.Policy)) > 0 })
}

// spelling lists the arguments that mean the policy.
func (r *Report) spelling(policy attach.Policy) []string {
	return slices.DeleteFunc(slices.Clone(r.Policies), func(text string) bool { return !inventory.Spells(text, policy) })
}

func (r *Report) list(account *Account, entity inventory.Entity, claims inventory.Claims, claimsKnown bool) {
	holder := Holder{Target: entity.Target, Name: entity.Name, ARN: entity.ARN, Accounts: entity.Accounts, Members: entity.Members}
	for _, use := range entity.Uses() {
		arguments := r.spelling(use.Policy)
		if len(arguments) == 0 && len(r.Policies) > 0 {
			continue
		}
		for _, text := range arguments {
			r.held[text] = true
		}
		a := Attachment{Holder: holder, Policy: use.Policy, Boundary: use.Boundary, State: Unclaimed, Claims: []inventory.Claim{}}
		switch a.Claims = append(a.Claims, claims.Of(entity, use)...); {
		case !claimsKnown:
			a.State = Unknown
		case len(a.Claims) > 0:
			a.State = Claimed
		}
		account.Attachments = append(account.Attachments, a)
	}
	for _, name := range entity.Inline {
		account.Inline = append(account.Inline, Inline{Holder: holder, Policy: name})
	}
}

// lookForUnheld finds out whether the policies that nobody has so far exist, so
// that a misspelt name is never answered with "nobody".
func (r *Report) lookForUnheld(ctx context.Context, source inventory.Account) error {
	if !slices.ContainsFunc(r.Policies, func(text string) bool { return !r.held[text] && !r.exists[text] }) {
		return nil
	}
	policies, err := source.Policies(ctx)
	for _, policy := range policies {
		r.known = append(r.known, policy)
		for _, text := range r.spelling(policy) {
			r.exists[text] = true
		}
	}
	return err
}

// Close ends the report. Its error names an argument that is no policy in any account.
func (r *Report) Close() error {
	var unknown error
	r.Finished = !r.gaps().Partial()
	for _, text := range r.Policies {
		switch {
		case r.held[text] || !r.Finished:
		case r.exists[text]:
			r.Unused = append(r.Unused, text)
		case unknown == nil:
			unknown = inventory.NoSuchPolicy(text, r.known)
		}
	}
	return unknown
}

// gaps are those of all the accounts, each with its account's name if there are several.
func (r *Report) gaps() (gaps coverage.Gaps) {
	for _, account := range r.Accounts {
		for _, gap := range account.NotChecked {
			gap.What = r.prefix(account) + gap.What
			gaps = append(gaps, gap)
		}
	}
	return gaps
}

func (r *Report) prefix(account Account) string {
	if len(r.Accounts) == 1 {
		return ""
	}
	return accountName(account) + ": "
}
