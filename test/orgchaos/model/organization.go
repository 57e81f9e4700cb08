package model

import (
	"slices"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

// place is where an account is from a moment on.
type place struct {
	since time.Time
	// within is the account's id and those of the units above it. It is empty once the account has left.
	within []string
	active bool
}

// principal is a user or group, from its making to its deletion.
type principal struct {
	name          string
	made, deleted time.Time
}

// Placed notes where an account is now. Call it for each new account, and after each change to one.
// The management account is never placed, so nothing covers it.
func (m *Model) Placed(id string) {
	now := place{since: time.Now()}
	if account, member := m.cloud.Org.Account(id); member {
		now.within, now.active = []string{id}, account.State == awssim.Active
		units := m.cloud.Org.Units()
		for unit := account.Unit; unit != ""; {
			now.within = append(now.within, unit)
			unit = units[slices.IndexFunc(units, func(u awssim.OrgUnit) bool { return u.ID == unit })].Parent
		}
	}
	m.enter(func() { m.places[id] = append(m.places[id], now) })
}

// Made notes a new user or group.
func (m *Model) Made(id string) {
	identity, _ := m.cloud.Directory.Get(id)
	m.enter(func() {
		m.principals[id] = &principal{name: strings.ToLower(string(identity.Kind)) + "/" + identity.Name, made: time.Now()}
	})
}

// Deleted notes that a user or group has gone.
func (m *Model) Deleted(id string) { m.enter(func() { m.principals[id].deleted = time.Now() }) }

func (m *Model) alive(g Grant) bool {
	return g.Kind != Assignment || m.principals[g.Item].deleted.IsZero()
}

// idAt is the id that had the name at that moment, or "".
func (m *Model) idAt(name string, at time.Time) string {
	for id, p := range m.principals {
		if p.name == name && !p.made.After(at) && (p.deleted.IsZero() || p.deleted.After(at)) {
			return id
		}
	}
	return ""
}

// seen is every place in which a read made since then could have shown the account.
func (m *Model) seen(account string, since time.Time) []place {
	all := append([]place{{}}, m.places[account]...)
	first := len(all) - 1
	for first > 0 && all[first].since.After(since.Add(-m.stale)) {
		first--
	}
	return all[first:]
}

// moved reports whether such reads could disagree.
func (m *Model) moved(account string, since time.Time) bool {
	return account != "" && len(m.seen(account, since)) > 1
}

// mayCover reports whether some read since then could show the claim covering the grant's account.
func (m *Model) mayCover(c *claim, g Grant, since time.Time) bool {
	return g.Kind != Assignment || some(m.seen(g.Account, since), c.covers)
}

// mustCover reports whether every read since then shows that.
func (m *Model) mustCover(c *claim, g Grant, since time.Time) bool {
	return g.Kind != Assignment || all(m.seen(g.Account, since), c.covers)
}

func (m *Model) allowedIn(g Grant) func(place) bool {
	return func(p place) bool { return m.Allowed(g.Target, m.principals[g.Item].name, p.within) }
}

func (m *Model) mayAllow(g Grant, since time.Time) bool {
	return g.Kind != Assignment || some(m.seen(g.Account, since), m.allowedIn(g))
}

func (m *Model) mustAllow(g Grant, since time.Time) bool {
	return g.Kind != Assignment || all(m.seen(g.Account, since), m.allowedIn(g))
}

// wasOutOfReach reports whether the account has been closed, or out of the organisation, since then.
// Excused: if even DescribeAccount can be stale, one that has only just joined can seem to have left.
func (m *Model) wasOutOfReach(account string, since time.Time) bool {
	joined := account != "" && m.Storm.StaleLookups && m.places[account][0].since.After(m.began)
	return some(m.seen(account, since), func(p place) bool { return !p.active && (!p.since.IsZero() || joined) })
}
