package access_test

import (
	"encoding/csv"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"

	"github.com/policylatch/policylatch/internal/cli/orgaccess"
	"github.com/policylatch/policylatch/internal/sim/awssim"
)

func TestTheManualsOutput(t *testing.T) {
	page, err := os.ReadFile("../../../docs/access.md")
	must(t, err)
	shown := regexp.MustCompile("(?m)^policylatch access(.*)\n```\n```text\n([^`]*)").FindAllStringSubmatch(strings.ReplaceAll(string(page), "\r", ""), -1)
	if len(shown) == 0 {
		t.Fatal("the page shows no output")
	}
	inOrganisation(t, rateLimits, true, func(o organisation) {
		for _, example := range shown {
			got := o.access(strings.Fields(example[1])...)
			if got.stdout != example[2] || got.code != 0 {
				t.Errorf("access%s exits %d after\n%s%s\nand the page shows\n%s", example[1], got.code, got.stdout, got.stderr, example[2])
			}
		}
	})
}

// spelled gives each assignment as "principal set account".
func spelled(assignments []orgaccess.Assignment) (all []string) {
	for _, a := range assignments {
		all = append(all, a.Principal.Label()+" "+a.Set+" "+a.AccountName)
	}
	return all
}

func TestNarrowingGivesThatPartOfTheWholeForFewerCalls(t *testing.T) {
	for name, b := range map[string]awssim.Behaviour{
		"management account": {}, "delegate": {ManagementAccount: "999999999999"},
		"short pages": {ShortPages: true, PageSize: 2, PrincipalListOmitsGroups: true, Throttle: 0.1},
	} {
		t.Run(name, func(t *testing.T) {
			inOrganisation(t, b, true, func(o organisation) {
				whole, all := o.report()
				if len(whole.Assignments) != len(o.SSO.Assignments()) {
					t.Errorf("%d assignments are listed, of %d", len(whole.Assignments), len(o.SSO.Assignments()))
				}
				for args, pattern := range map[string]string{
					"--account PAYMENTS":                       ` payments$`,
					"--account " + o.ids["old"]:                ` old$`,
					"--ou Root/Prod/Eu --account dev-a":        ` (payments|search|ledger|dev-a)$`,
					"--group okta-sre":                         `^okta-sre `,
					"--group " + o.ids["interns"]:              `^` + o.ids["interns"],
					"--user ana":                               `^(ana|okta-sre) `,
					"--user bo --account shop":                 `^(auditors|okta-sre) .* shop$`,
					"--user vendor --permission-set OnCall":    `^$`,
					"--permission-set on*":                     ` OnCall `,
					"--policy AdministratorAccess":             ` Admin `,
					"--policy team/Extra --ou Root/Dev":        ` Admin (dev-.|old)$`,
					"--policy AmazonS3FullAccess --group idle": `^$`,
				} {
					part, some := o.report(strings.Fields(args)...)
					want := slices.DeleteFunc(spelled(whole.Assignments), func(a string) bool { return !regexp.MustCompile(pattern).MatchString(a) })
					if got := spelled(part.Assignments); !slices.Equal(got, want) || some.code != 0 || (len(want) == 0) != (pattern == `^$`) {
						t.Errorf("%s exits %d with %q, want %q", args, some.code, got, want)
					}
					// A delegate cannot list by principal.
					byPrincipal := strings.HasPrefix(args, "--group") || args == "--user ana"
					savesCalls := !b.ShortPages && (!byPrincipal || name != "delegate")
					if savesCalls && some.calls["sso"] >= all.calls["sso"] {
						t.Errorf("%s takes %d calls, and the whole %d", args, some.calls["sso"], all.calls["sso"])
					}
				}
			})
		})
	}
}

func TestAMisspellingIsNeverAnsweredWithNobody(t *testing.T) {
	inOrganisation(t, rateLimits, false, func(o organisation) {
		twin := o.Org.AddAccount("shop", "Root/Dev")
		for args, want := range map[string]string{
			"--account paymnets":          `no account "paymnets"`,
			"--account 12345678901":       "all 12 digits",
			"--account shop":              twin,
			"--ou Prod":                   "such as Root/Prod",
			"--group okta_sre":            `no group "okta_sre"`,
			"--user Ana":                  "letter case",
			"--user " + o.ids["auditors"]: "no user has the id",
			"--permission-set Admn":       `no permission set "Admn"`,
			"--policy AdminstratorAccess": "did you mean AdministratorAccess?",
			"--group=":                    "--group is blank",
			"--rate 0":                    "give 1 or more",
			"Root/Prod":                   "wrong number of arguments",
		} {
			got := o.access(strings.Fields(args)...)
			if got.has(t, 1, want); got.stdout != "" {
				t.Errorf("%s printed %s", args, got.stdout)
			}
		}
		o.access("--policy", "AmazonS3FullAccess").has(t, 0, "has AmazonS3FullAccess", "Inline policies can grant the same")
	})
}

func TestWithoutAnInstallNothingIsClaimedUnlessAnotherRegionHasOne(t *testing.T) {
	inOrganisation(t, rateLimits, false, func(o organisation) {
		o.access().has(t, 0, "0 claimed, 5 unclaimed;")
		_, err := o.IAM.Create(awssim.Principal{Kind: awssim.Role, Name: "provider", Path: "/policylatch/"})
		must(t, err)
		o.access().has(t, 1, "5 unknown", "installed in another region")
	})
}

func TestWhatCannotBeReadIsNamedAndHidesNothingElse(t *testing.T) {
	inOrganisation(t, rateLimits, true, func(o organisation) {
		o.deny("ListAccountAssignments", o.ids["shop"])
		o.access().has(t, 1, "Not checked: who has OnCall in account "+o.ids["shop"], "user/vendor → Admin in payments")
		o.access("--output", "html").has(t, 1, "This report is not complete", "<li>who has OnCall in account")
		if report, _ := o.report(); len(report.NotChecked) != 2 {
			t.Errorf("the JSON has the gaps %q", report.NotChecked)
		}
		o.deny("ListRoots", "")
		o.access().has(t, 1, "Not checked: the accounts' names and units", "user/vendor → Admin in "+o.ids["payments"]+"\n")
		o.deny("DescribeGroup", "")
		if got := o.access(); strings.Contains(got.stdout, "(deleted)") || got.code != 1 {
			t.Errorf("a group that could not be read passes for deleted:\n%s", got.stdout)
		}
		o.deny("Query", "")
		o.access().has(t, 1, "0 claimed, 0 unclaimed, 20 unknown")
	})
}

func TestTroubleWithTheInstanceIsNeverAnEmptyReport(t *testing.T) {
	inOrganisation(t, rateLimits, false, func(o organisation) {
		o.SetBehaviour(func(b *awssim.Behaviour) { b.NameLookupError = "ValidationException" })
		o.access("--user", "vendor").has(t, 1, "could not be looked up")
		o.access("--user", o.ids["vendor"]).has(t, 0, "user/vendor → Admin")
		o.SetBehaviour(func(b *awssim.Behaviour) { b.DirectoryKeyFault = awssim.KeyNotFound })
		o.access().has(t, 1, "0 claimed, 5 unclaimed.")
		o.SetBehaviour(func(b *awssim.Behaviour) { b.KeyFault = awssim.KeyDisabled })
		o.access().has(t, 1, "KMS")
		o.SSO.DeleteInstance("person")
		o.access().has(t, 1, "no Identity Center instance")
	})
}

func TestAccountsThatNoUnitStandsForAreNamed(t *testing.T) {
	inOrganisation(t, rateLimits, true, func(o organisation) {
		o.ids["own"] = o.Account
		o.assign("Spare", awssim.User, "vendor", "own", "search")
		must(t, o.Org.Remove(o.ids["search"]))
		o.access("--user", "vendor").has(t, 0, o.ids["search"]+" (not in the organisation)", "(management account)")
		// The accounts that were not asked about are no exceptions.
		o.access("--group", "auditors", "--ou", "Root/Prod", "--account", "dev-a").has(t, 0, "ReadOnly in Root/Prod, dev-a;")
	})
}

// hostile are names that an identity provider could send.
var hostile = []string{
	`=HYPERLINK("x","y")`, "</script><img src=x onerror=\"document.title='run'\">", "a\x1b[2J\nclaimed  b", "evil\u202egnp", "sre, group/admins",
}

func (o organisation) addHostileNames() {
	for _, name := range hostile {
		user := o.Directory.AddUser(name)
		o.ids[name], o.ids["account"] = o.Directory.AddGroup(name, user), o.Org.AddAccount(name, o.Org.AddUnit(awssim.OrgUnit{Name: name}))
		o.assign("ReadOnly", awssim.Group, name, "account")
	}
}

func TestNamesStayText(t *testing.T) {
	inOrganisation(t, rateLimits, false, func(o organisation) {
		o.addHostileNames()
		text, table := o.access("--members"), o.access("--members", "--output", "csv")
		for _, name := range hostile {
			text.has(t, 0, strings.ReplaceAll(fmt.Sprintf("group/%q → ReadOnly in %[1]q", name), "  ", ` \x20`))
			if report, _ := o.report("--group", name); len(report.Assignments) != 1 || report.Assignments[0].Principal.Name != name {
				t.Errorf("--group %q gives %v", name, report.Assignments)
			}
		}
		steers := func(r rune) bool { return r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) }
		if strings.ContainsFunc(text.stdout+table.stdout, steers) {
			t.Errorf("a control character is in\n%q\n%q", text.stdout, table.stdout)
		}
		rows, err := csv.NewReader(strings.NewReader(table.stdout)).ReadAll()
		must(t, err)
		for _, cell := range slices.Concat(rows...) {
			if strings.IndexAny(cell, "=+-@0123456789") == 0 {
				t.Errorf("a spreadsheet would not take %q for text", cell)
			}
		}
	})
}

func TestCSVHasARowForEachAssignmentOrPerson(t *testing.T) {
	inOrganisation(t, rateLimits, true, func(o organisation) {
		rows := func(args string) (all []string) {
			read, err := csv.NewReader(strings.NewReader(o.access(strings.Fields("--output csv " + args)...).stdout)).ReadAll()
			must(t, err)
			for _, row := range read[1:] {
				all = append(all, strings.Join(slices.Concat(row[:2], row[3:4], row[5:7], row[8:]), "|"))
			}
			return all
		}
		if got := rows(""); len(got) != len(o.SSO.Assignments()) || !slices.Contains(got, "group|||ReadOnly|dev-a|Root/Dev|unclaimed||ReadOnlyAccess|||deleted group") {
			t.Errorf("got %q", got)
		}
		const onCall = "|OnCall|payments|Root/Prod/Eu|claimed|access/SreInProd|PowerUserAccess|allowing s3:ListAllMyBuckets|PowerUserAccess|"
		if diff := cmp.Diff([]string{
			"group|okta-sre|ana" + onCall, "group|okta-sre|bo" + onCall,
			"user|vendor|vendor|Admin|payments|Root/Prod/Eu|unclaimed||AdministratorAccess /team/Extra|||earlier version of the set",
		}, rows("--members --account payments --permission-set OnCall --permission-set Admin")); diff != "" {
			t.Error(diff)
		}
	})
}

func TestManyMembersAreNamedByThePage(t *testing.T) {
	inOrganisation(t, rateLimits, false, func(o organisation) {
		var users []string
		for i := range 1000 {
			users = append(users, o.Directory.AddUser(fmt.Sprint("user-", i)))
		}
		o.ids["all"] = o.Directory.AddGroup("all", users...)
		o.assign("ReadOnly", awssim.Group, "all", "shop")
		many, few := o.access("--members"), o.access()
		many.has(t, 0, "user-0, user-1, ", "user-999\n")
		if many.calls["identitystore"] > 30 || few.calls["identitystore"] > 5 {
			t.Errorf("1,000 members take %v, and two users %v", many.calls, few.calls)
		}
	})
}
