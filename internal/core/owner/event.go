// Package owner is the record of one resource in a stack: its claims, their
// targets, and the events in progress. It decides, without clock or network,
// what each event means for those claims. The record is written before any
// ledger is, so it always lists every claim that could exist.
package owner

import (
	"regexp"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
)

// Kind is an event's RequestType.
type Kind string

// The kinds of event.
const (
	Create Kind = "Create"
	Update Kind = "Update"
	Delete Kind = "Delete"
)

// Event is what the record needs to know of one.
type Event struct {
	// Key is the same for each delivery of an event, and for no other event.
	Key   string
	Kind  Kind
	Owner attach.Owner
	// Sent orders the owner's events.
	Sent     time.Time
	Received time.Time
	// PhysicalID is the id that an Update or a Delete names.
	PhysicalID string
	// Properties are digests of the ResourceProperties. The first is the one to
	// store. The others are those that format 1 could have stored for the same properties.
	Properties []string
}

// Answer is what CloudFormation is told.
type Answer struct {
	PhysicalID string
	// Failure is empty on success.
	Failure string
	// Note is something to know about a success.
	Note string
	Data map[string]string
	// Unacknowledged says that a Delete left a newer claim which CloudFormation may
	// never have recorded. It must go if the resource now leaves the stack.
	Unacknowledged bool
}

const (
	idPrefix      = "pl1-"
	unrecordedTag = "-unrecorded"
	maxIDName     = 40
	// KeyLength is the number of hexadecimal digits in an event's key.
	KeyLength = 24
)

var (
	idFormat        = regexp.MustCompile(`^pl1-[A-Za-z0-9]*-[0-9a-f]{24}(-unrecorded)?$`)
	notAlphanumeric = regexp.MustCompile(`[^A-Za-z0-9]`)
)

// ClaimID is the physical id of the claim that the event makes, if it makes one.
func (e Event) ClaimID() string {
	name := notAlphanumeric.ReplaceAllString(e.Owner.LogicalID, "")
	return idPrefix + name[:min(len(name), maxIDName)] + "-" + e.Key
}

// FailedID is the id to send with FAILED. An Update keeps its id, because
// CloudFormation would send a Delete for a new one. recorded says whether the
// table may know of the event; if not, the id says so, and its Delete can
// succeed without the table.
func (e Event) FailedID(recorded bool) string {
	switch {
	case e.Kind != Create && e.PhysicalID != "":
		return e.PhysicalID
	case recorded:
		return e.ClaimID()
	}
	return e.ClaimID() + unrecordedTag
}

// IDKind says who made a physical id.
type IDKind int

// The kinds of id.
const (
	// ForeignID is one that CloudFormation made up because it never heard our answer.
	ForeignID IDKind = iota
	// RecordedID names a claim.
	RecordedID
	// UnrecordedID was sent by a Create that failed without reaching the table.
	UnrecordedID
)

// KindOfID reads a physical id.
func KindOfID(id string) IDKind {
	switch match := idFormat.FindStringSubmatch(id); {
	case match == nil:
		return ForeignID
	case match[1] == "":
		return RecordedID
	}
	return UnrecordedID
}
