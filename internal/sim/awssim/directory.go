package awssim

import (
	"fmt"
	"strings"
	"time"
)

// IdentityStoreID is the id of the instance's identity store.
const IdentityStoreID = "d-9067a1b2c3"

// Identity is a user or a group of the identity store.
type Identity struct {
	Kind        Kind   // User or Group
	ID          string // Add makes one up if it is empty
	Name        string // a user's userName, or a group's displayName
	DisplayName string // a user's; default Name
}

// Directory is the identity store. Its methods act on the true state, without faults.
type Directory struct {
	c          *Cloud
	identities map[string]history[*Identity] // by id; nil once deleted
	ids        staleLists                    // by kind
	named      staleLists                    // ids, by nameKey
	members    staleLists                    // users' ids, by group
	groupsOf   staleLists                    // groups' ids, by user
	made       uint64
}

func newDirectory(c *Cloud) *Directory {
	return &Directory{c: c, identities: map[string]history[*Identity]{}, ids: staleLists{}, named: staleLists{}, members: staleLists{}, groupsOf: staleLists{}}
}

func nameKey(kind Kind, name string) string { return string(kind) + "/" + strings.ToLower(name) }

// AddGroup makes a group with some users' ids as its members, and returns its id.
func (d *Directory) AddGroup(name string, members ...string) string {
	id := d.Add(Identity{Kind: Group, Name: name})
	for _, user := range members {
		d.SetMember(id, user, true)
	}
	return id
}

// AddUser makes a user, and returns its id.
func (d *Directory) AddUser(name string) string { return d.Add(Identity{Kind: User, Name: name}) }

// Add adds an identity, or renames the one with its id. It returns the id, which does not depend on the seed.
func (d *Directory) Add(identity Identity) string {
	d.c.SSO.lock()
	defer d.c.unlock()
	return d.add(identity)
}

func (d *Directory) add(identity Identity) string {
	if identity.ID == "" {
		d.made++
		identity.ID = uuid(mix(d.made), mix(^d.made))
	}
	d.store(identity.ID, &identity)
	return identity.ID
}

func (d *Directory) store(id string, identity *Identity) {
	h, now := d.identities[id], time.Now()
	for _, change := range []struct {
		*Identity
		present bool
	}{{h.now(), false}, {identity, true}} {
		if change.Identity != nil {
			d.ids.put(string(change.Kind), id, change.present, now)
			d.named.put(nameKey(change.Kind, change.Name), id, change.present, now)
		}
	}
	h.setAt(now, identity)
	d.identities[id] = h
}

// SetMember puts a user into a group, or takes it out. It takes ids.
func (d *Directory) SetMember(group, user string, member bool) {
	d.c.mu.Lock()
	defer d.c.unlock()
	d.setMember(group, user, member)
}

func (d *Directory) setMember(group, user string, member bool) {
	d.members.put(group, user, member, time.Now())
	d.groupsOf.put(user, group, member, time.Now())
}

// Delete deletes a user or a group, with its memberships. Its assignments stay.
func (d *Directory) Delete(id string) error {
	_, err := d.remove(id, false)
	return err
}

// Remake deletes a user or a group and makes it anew with the same name and
// memberships, as a synchronisation can. It returns the new id. The old id's assignments stay.
func (d *Directory) Remake(id string) (string, error) { return d.remove(id, true) }

func (d *Directory) remove(id string, remake bool) (successor string, _ error) {
	d.c.SSO.lock()
	defer d.c.unlock()
	old := d.identities[id].now()
	if old == nil {
		return "", fail("ResourceNotFoundException", "No user or group has the id %s.", id)
	}
	d.store(id, nil)
	if remake {
		successor = d.add(Identity{Kind: old.Kind, Name: old.Name, DisplayName: old.DisplayName})
	}
	for _, user := range append([]string{}, d.members[id].now()...) {
		if d.setMember(id, user, false); remake {
			d.setMember(successor, user, true)
		}
	}
	for _, group := range append([]string{}, d.groupsOf[id].now()...) {
		if d.setMember(group, id, false); remake {
			d.setMember(group, successor, true)
		}
	}
	return successor, nil
}

// Get returns the identity that has an id.
func (d *Directory) Get(id string) (Identity, bool) {
	d.c.mu.Lock()
	defer d.c.unlock()
	if identity := d.identities[id].now(); identity != nil {
		return *identity, true
	}
	return Identity{}, false
}

// ID returns the id of the user or group that now has exactly this name, or "".
func (d *Directory) ID(kind Kind, name string) string {
	d.c.mu.Lock()
	defer d.c.unlock()
	return d.find(kind, name, time.Now(), false)
}

func (d *Directory) find(kind Kind, name string, t time.Time, ignoreCase bool) string {
	for _, id := range d.named[nameKey(kind, name)].at(t) {
		if ignoreCase || d.identities[id].at(t).Name == name {
			return id
		}
	}
	return ""
}

// synchronised reports whether an assignment can find a principal.
func (d *Directory) synchronised(kind Kind, id string, t time.Time) bool {
	h := d.identities[id]
	return h.now() != nil && h.now().Kind == kind && t.Sub(h[0].since) >= d.c.behaviour.DirectorySyncTime
}

func uuid(high, low uint64) string {
	s := fmt.Sprintf("%016x%016x", high, low)
	return s[:8] + "-" + s[8:12] + "-" + s[12:16] + "-" + s[16:20] + "-" + s[20:]
}
