package orgchaos

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/test/orgchaos/model"
)

// The organisation is small, so that rules collide and a seed is cheap.
const (
	prod = "ou-a1b2-prodprod"
	eu   = "ou-a1b2-eueueueu"
	dev  = "ou-a1b2-devdevde"

	role      = "AppTask"
	policyP   = "arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess"
	policyQ   = "arn:aws:iam::aws:policy/AmazonSQSFullAccess"
	boundary  = "arn:aws:iam::aws:policy/PowerUserAccess"
	narrower  = "arn:aws:iam::aws:policy/ReadOnlyAccess"
	byHand    = "person"
	spareUser = "user/break-glass"
)

var (
	paths      = map[string]string{awssim.RootID: "Root", prod: "Root/Prod", eu: "Root/Prod/Eu", dev: "Root/Dev"}
	setNames   = []string{"OnCall", "ReadOnly"}
	principals = []string{"group/sre", "group/devs", "group/vendor", spareUser}
	// closable are the accounts that may close or leave. The provider's SkipAccounts names them.
	closable = []string{accountID(1), accountID(3)}
)

// accountID has a leading zero, and sorts as n does.
func accountID(n int) string { return fmt.Sprintf("0%d0000000000", n) }

func accountName(id string) string { return "account " + id[1:2] }

func splitName(principal string) (awssim.Kind, string) {
	kind, name, _ := strings.Cut(principal, "/")
	return map[string]awssim.Kind{"group": awssim.Group, "user": awssim.User}[kind], name
}

// allowLists are values of AllowedAssignments, and what they mean.
var allowLists = map[string]func(set, principal string, within []string) bool{
	"*":                                      func(string, string, []string) bool { return true },
	"*:group/s*:*,*:group/devs:*,*:user/*:*": func(_, principal string, _ []string) bool { return principal != "group/vendor" },
	"On*:group/*:" + prod + ",*:group/sre:*,ReadOnly:group/*:*,*:user/*:" + accountID(2): func(set, principal string, within []string) bool {
		if principal == spareUser {
			return slices.Contains(within, accountID(2))
		}
		return principal == "group/sre" || set == "ReadOnly" || slices.Contains(within, prod)
	},
}

// populate makes the units, sets, principals and role.
func (s *simulation) populate(units []string) {
	cloud := s.Cloud
	for _, unit := range units {
		if unit != awssim.RootID {
			cloud.Org.AddUnit(awssim.OrgUnit{ID: unit, Name: path.Base(paths[unit]), Parent: path.Dir(paths[unit])})
		}
	}
	for _, name := range setNames {
		arn := must(cloud.SSO.CreatePermissionSet(name))
		s.sets, s.setNames[arn] = append(s.sets, arn), name
	}
	for _, principal := range principals {
		kind, name := splitName(principal)
		s.model.Made(cloud.Directory.Add(awssim.Identity{Kind: kind, Name: name}))
	}
	must(cloud.IAM.Create(awssim.Principal{Kind: awssim.Role, Name: role, Path: "/"}))
}

// place adds an account to a unit, moves it there, or brings it back.
func (s *simulation) place(id, unit string) {
	s.Note("account %s is in %s", id, paths[unit])
	s.Cloud.Org.Add(awssim.OrgAccount{ID: id, Name: accountName(id), Unit: unit})
	s.model.Placed(id)
}

// idOf is the present id of a principal such as group/sre, or "".
func (s *simulation) idOf(principal string) string { return s.Cloud.Directory.ID(splitName(principal)) }

func (s *simulation) assignment(set, principal, account string) awssim.Assignment {
	kind, _ := splitName(principal)
	return awssim.Assignment{Set: set, Account: account, Kind: kind, Principal: s.idOf(principal)}
}

func (s *simulation) allowed(list string) model.Allowed {
	return func(set, principal string, within []string) bool {
		return allowLists[list](s.setNames[set], principal, within)
	}
}

// check and must are for calls that only a fault of the simulation can fail.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
