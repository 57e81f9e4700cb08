package access

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"html/template"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/orgaccess"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/engine/coverage"
)

var (
	//go:embed page.html
	pageTemplate string
	//go:embed page.css
	pageStyle string
	//go:embed page.js
	pageScript string
)

// pageData is what page.js draws. The numbers in it are indexes into its lists, which keeps a large page small.
type pageData struct {
	Units      []pagePlace     `json:"units"`
	Accounts   []pagePlace     `json:"accounts"`
	Principals []pagePrincipal `json:"principals"`
	Sets       []pageSet       `json:"sets"`
	Claims     []pageClaims    `json:"claims"`
	// Assignments each hold a principal, a set, an account and its claims.
	Assignments [][4]int `json:"assignments"`
}

type pagePlace struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Parent string `json:"parent"`
	Note   string `json:"note,omitempty"`
}

type pagePrincipal struct {
	Kind    string `json:"kind"`
	ID      string `json:"id"`
	Name    string `json:"name"`
	Deleted bool   `json:"deleted,omitempty"`
	Members []int  `json:"members,omitzero"`
}

type pageSet struct {
	Name     string   `json:"name"`
	Grants   string   `json:"grants"`
	Policies []string `json:"policies"`
	Boundary string   `json:"boundary,omitempty"`
	Inline   string   `json:"inline,omitempty"`
	Outdated []string `json:"outdated,omitempty"`
}

type pageClaims struct {
	State orgaccess.State `json:"state"`
	By    string          `json:"by"`
}

// writeHTML writes one page that loads nothing. Names reach it only as JSON, which page.js
// sets as text, and the page's content security policy allows no script or style but ours.
func (v *view) writeHTML(w io.Writer, gaps coverage.Gaps) error {
	page, err := template.New("page").Parse(pageTemplate)
	if err != nil {
		return err
	}
	// A browser hashes a script with its line ends made uniform, and a checkout may have changed them.
	style, script := strings.ReplaceAll(pageStyle, "\r", ""), strings.ReplaceAll(pageScript, "\r", "")
	var narrowed []string
	for _, f := range filtersOf(&v.NarrowedBy) {
		narrowed = append(narrowed, each(*f.values, func(value string) string { return "--" + f.flag + " " + quote(value) })...)
	}
	return page.Execute(w, map[string]any{
		"Policy": "default-src 'none'; base-uri 'none'; style-src " + hashSource(style) + "; script-src " + hashSource(script),
		"Style":  template.CSS(style), "Script": template.JS(script), //nolint:gosec // Both are our own files.
		"Instance": v.Instance, "Read": terminal.Stamp(v.Organization.Read), "Summary": v.summary(), "Notes": v.notes(), "Narrowed": strings.Join(narrowed, " "),
		"Gaps": each(gaps, func(gap coverage.Gap) string { return shown(gap.String()) }), "Data": v.pageData(),
	})
}

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// shown spells out what would make a name read in another order than it has.
func shown(name string) string { return terminal.EscapeDirection(name) }

func (v *view) pageData() pageData {
	data := pageData{Units: []pagePlace{}, Accounts: []pagePlace{}, Principals: []pagePrincipal{}, Sets: []pageSet{}, Claims: []pageClaims{}, Assignments: [][4]int{}}
	index := map[string]int{} // by id or ARN
	for _, id := range slices.Sorted(maps.Keys(v.Organization.Units)) {
		unit := v.Organization.Units[id]
		data.Units = append(data.Units, pagePlace{ID: id, Name: shown(unit.Name), Parent: unit.Parent})
	}
	addAccount := func(id string) {
		if _, added := index[id]; !added {
			account := v.Organization.Accounts[id]
			index[id], data.Accounts = len(data.Accounts), append(data.Accounts, pagePlace{id, shown(cmp.Or(account.Name, id)), account.Parent, v.accountNote(id)})
		}
	}
	for _, id := range v.AccountsAsked() {
		addAccount(id)
	}
	for i, p := range v.Principals {
		index[p.ID] = i
	}
	for _, p := range v.Principals {
		principal := pagePrincipal{Kind: string(p.Kind), ID: p.ID, Name: shown(p.Label()), Deleted: p.Deleted}
		if p.Members != nil {
			principal.Members = make([]int, len(p.Members))
		}
		for i, id := range p.Members {
			principal.Members[i] = index[id]
		}
		data.Principals = append(data.Principals, principal)
	}
	for i, set := range v.PermissionSets {
		index[set.ARN], data.Sets = i, append(data.Sets, pageSet{
			set.Name, grants(set), each(set.Policies, policyName), policyName(set.Boundary), shown(indented(set.InlinePolicy)), set.Outdated,
		})
	}
	claimsIndex := map[pageClaims]int{}
	for _, a := range v.Assignments {
		addAccount(a.Account) // It may have left the organisation.
		claims := pageClaims{a.State, list(v.owners(a.Claims))}
		if _, added := claimsIndex[claims]; !added {
			claimsIndex[claims], data.Claims = len(data.Claims), append(data.Claims, claims)
		}
		data.Assignments = append(data.Assignments, [4]int{index[a.Principal.ID], index[a.SetARN], index[a.Account], claimsIndex[claims]})
	}
	return data
}

func indented(document string) string {
	var text bytes.Buffer
	if json.Indent(&text, []byte(document), "", "  ") != nil {
		return document
	}
	return text.String()
}
