package chaos

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
)

// Draw is a family of things that seeds can draw. Each family has its own stream
// of random choices, so switching one off leaves the others as they were.
type Draw string

// The families.
const (
	// Stale reads are up to a minute old, as the guarantee allows.
	Stale Draw = "stale"
	// Role installs the provider from template.yaml, and enforces its role's policy.
	Role Draw = "role"
	// AllowLists leave out some of the policies and targets. They imply Role.
	AllowLists Draw = "allow-lists"
	// Remakes delete a principal under its claims, and make it anew.
	Remakes Draw = "remakes"
	// Renames give a user or group another name in place, and each stack follows or is deleted.
	Renames Draw = "renames"
	// Retirements deprecate or delete a policy.
	Retirements Draw = "retirements"
	// Crowds put many stacks on one target.
	Crowds Draw = "crowds"
	// Throttling gives IAM its rate limits, and neighbours that use them up.
	Throttling Draw = "throttling"
	// Queue lets events park, and loses, repeats and delays their messages.
	Queue Draw = "queue"
	// OnFailureDelete deletes a stack whose creation fails, as a stack set does.
	OnFailureDelete Draw = "on-failure-delete"
	// Habits are AWS's unconfirmed behaviours, such as where ServiceTimeout arrives.
	Habits Draw = "habits"
	// Assignments are deleted during provisionings, which then fail for no fault of a policy.
	Assignments Draw = "assignments"
	// SkippedAccounts names an account in SkipAccounts, and closes it. It implies Role.
	SkippedAccounts Draw = "skipped-accounts"
	// StuckProvisionings stay in progress for ever.
	StuckProvisionings Draw = "stuck-provisionings"
	// LastMinute has a person detach a policy of ours, or take off the force-detach tag, just before the deploys.
	LastMinute Draw = "last-minute"
	// Quarantines are attached by AWS to a principal whose key has leaked.
	Quarantines Draw = "quarantines"
	// ProvisioningLimit lets three provisionings run at once, and has another tool start three.
	ProvisioningLimit Draw = "provisioning-limit"
	// Repairs have an operator finish the work of events that ran out of time.
	Repairs Draw = "repairs"
)

// Draws is the families that are switched on. It is a flag.Value.
type Draws []Draw

// AllDraws is every family.
var AllDraws = Draws{
	Stale, Role, AllowLists, Remakes, Renames, Retirements, Crowds, Throttling,
	Queue, OnFailureDelete, Habits, Assignments, SkippedAccounts, StuckProvisionings,
	LastMinute, Quarantines, ProvisioningLimit, Repairs,
}

// Set reads a list such as "all", "none", "stale,queue" or "all,-crowds".
func (d *Draws) Set(list string) error {
	*d = nil
	for item := range strings.SplitSeq(list, ",") {
		name, off := strings.CutPrefix(item, "-")
		switch {
		case item == "all":
			*d = slices.Clone(AllDraws)
		case item == "none":
		case !slices.Contains(AllDraws, Draw(name)):
			return fmt.Errorf("%q is not all, none or one of %v", name, []Draw(AllDraws))
		case off:
			*d = slices.DeleteFunc(*d, func(on Draw) bool { return on == Draw(name) })
		default:
			*d = append(*d, Draw(name))
		}
	}
	return nil
}

func (d *Draws) String() string {
	switch {
	case len(*d) == 0:
		return "none"
	case slices.Equal(*d, AllDraws):
		return "all"
	}
	return strings.ReplaceAll(strings.Trim(fmt.Sprint([]Draw(*d)), "[]"), " ", ",")
}

// drawn is the families that one seed uses, each with its random choices.
type drawn map[Draw]dice

// rarity says in one of how many seeds a family is used. The dear ones are rare.
var rarity = map[Draw]int{
	Stale: 3, Role: 1, AllowLists: 5, Remakes: 5, Renames: 6, Retirements: 7, Crowds: 200, Throttling: 8,
	Queue: 1, OnFailureDelete: 3, Habits: 1, Assignments: 5, SkippedAccounts: 8, StuckProvisionings: 50,
	LastMinute: 4, Quarantines: 6, ProvisioningLimit: 6, Repairs: 2,
}

// forSeed draws some of the families, and all of those in always.
func (d Draws) forSeed(seed uint64, always Draws) drawn {
	used := drawn{}
	for _, family := range slices.Concat(d, always) {
		if dice := newDice(seed, uint64(crc32.ChecksumIEEE([]byte(family)))); dice.oneIn(rarity[family]) || slices.Contains(always, family) {
			used[family] = dice
		}
	}
	return used
}

func (d drawn) has(family Draw) bool {
	_, used := d[family]
	return used
}

func (d drawn) String() string {
	used := slices.DeleteFunc(slices.Clone(AllDraws), func(family Draw) bool { return !d.has(family) })
	return used.String()
}
