package owner

import "time"

// Deploy is what a stack is doing. All is false when it is at rest or unknown.
type Deploy struct {
	// RollingBack is true of a nested stack when its root is rolling back.
	RollingBack bool
	// CleaningUp is the last phase of an update that has succeeded.
	CleaningUp bool
	// Deleting says that every resource goes, as also in the rollback of a Create.
	Deleting bool
	// Began is when the deploy that is rolling back began, or later.
	Began time.Time
	// Updated is when the stack's last update began, or later, in whole seconds as events are signed.
	Updated time.Time
	// MovedOn says that the stack is in an operation that began after the event was sent.
	MovedOn bool
	// Removed says that the stack no longer lists the resource, for those who have asked.
	Removed bool
	// HeldID is the resource's physical id, for those who have asked HeldID for it.
	HeldID string
	// ShortTimeout says that the event may not have the time to wait out stale reads by itself.
	ShortTimeout bool
}
