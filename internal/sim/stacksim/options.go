package stacksim

import "time"

// Config sets how the engine behaves where CloudFormation's behaviour varies or is unconfirmed.
type Config struct {
	// Seed decides generated names, request ids and the order in which parallel resources start.
	Seed uint64
	// PhaseGap passes before each operation and between its phases. It is one second at least,
	// unless Hurry is set.
	PhaseGap time.Duration
	// Hurry allows a shorter PhaseGap, for real-time runs. Events of different phases
	// may then be signed in the same second, which CloudFormation's are not.
	Hurry bool
	// StartSpread bounds the delay before each resource starts. The default is 50 ms.
	StartSpread time.Duration
	// NativeTime is how long a change to a native resource takes. The default is 100 ms.
	NativeTime time.Duration

	// CancelInFlight abandons running resources when another fails, instead of waiting for them.
	CancelInFlight bool
	// ReplacementRollback is how a custom resource's replacement is rolled back.
	ReplacementRollback ReplacementRollback
	// ReuseRequestIDs gives a request that was not answered with SUCCESS the same RequestId in the next deploy.
	ReuseRequestIDs bool
	// TimeoutAtTopLevel moves ServiceTimeout from the properties to the event's top level.
	TimeoutAtTopLevel bool
	// TimeoutMovesAfterCreate puts it in the other place in every event but a Create.
	TimeoutMovesAfterCreate bool
	// RollbackMovesUpdateTime sets a stack's LastUpdatedTime when a rollback begins.
	RollbackMovesUpdateTime bool
	// UpdateBackWithoutRollback sends a custom resource whose Update failed an Update back, though rollback is disabled.
	UpdateBackWithoutRollback bool
	// RoleDeleteDetachesAll lets a native role be deleted although others attached policies
	// to it. UserDeleteDetachesAll does the same for users and groups.
	RoleDeleteDetachesAll, UserDeleteDetachesAll bool
	// SetUpdateStripsAll makes any update of a native permission set remove the policies
	// and the boundary that it does not list, even if it lists none.
	SetUpdateStripsAll bool
	// RefuseReplacementWithoutRollback fails a custom resource's replacement when rollback
	// is disabled. A native resource's always fails then.
	RefuseReplacementWithoutRollback bool
	// DeleteBeforeRetry makes a retried deploy delete a failed Create first, instead of in cleanup.
	DeleteBeforeRetry bool

	// Parameters are given to any template that declares them, unless the deploy gives its own.
	Parameters map[string]string
	// Exports can be imported though no stack exports them.
	Exports map[string]string
	// MissingExport, if set, supplies the value of any other export that does not exist.
	MissingExport func(name string) string
	// MissingParameter, if set, supplies the value of a parameter that is not given: one that is
	// read from Parameter Store, or one without a default, for which key is empty.
	MissingParameter func(name, key string) string
	// MissingValue, if set, supplies what only AWS knows in a simulated resource's property.
	// A function that fails on a made-up value then gives such a value, not an error.
	MissingValue func(logicalID, property, expression string) string
	// Route, if set, returns the ARN of the function that stands in for a custom
	// resource's ServiceToken, or "" to pass the resource over.
	Route func(resourceType, serviceToken string) string
	// OnEvent, if set, sees each stack event as it happens. Calls may overlap.
	OnEvent func(StackEvent)
	// BeforeChange, if set, sees each resource, evaluated, before it is created or updated. Calls may overlap.
	BeforeChange func(Resource)
	// OnSend, if set, sees each event of an operation just before it is delivered, and
	// OnAnswer the valid answer that CloudFormation heard in time. Calls may overlap.
	OnSend   func(*Exchange)
	OnAnswer func(*Exchange, Answer)
}

// ReplacementRollback is a way of rolling back a replacement that had succeeded.
type ReplacementRollback int

// After an Update back, each id that is not the final one gets a Delete.
const (
	DeleteNewID ReplacementRollback = iota
	UpdateNamingOldID
	UpdateNamingNewID
)

// Options steer one operation.
type Options struct {
	// DisableRollback leaves a failed stack as it is, for another Deploy, a Rollback or a Delete.
	DisableRollback bool
	// OnFailureDelete deletes a stack whose creation fails, as a stack set does: no status speaks of a rollback.
	OnFailureDelete bool
	// RevertDrift deploys as a drift-aware change set: a native principal that has
	// ManagedPolicyArns loses the policies that it does not list.
	RevertDrift bool
	// CancelAfter cancels the deploy this long after its resources begin, abandoning those in flight.
	CancelAfter time.Duration
	// Cancel does the same when it is closed.
	Cancel <-chan struct{}
	// FailAtEnd fails the deploy after every resource has succeeded, as a last resource would.
	FailAtEnd bool
	// Nested creates the stack inside a root stack, named with the suffix "-root".
	// With FailAtEnd the failure is then the root's, and only its status tells of the rollback.
	Nested bool
	// Skip lists the logical ids that a Rollback or a Delete leaves as they are.
	Skip   []string
	Faults []Fault
}

// Fault slows or fails a resource, of any type, before anything is done to it or sent for it.
type Fault struct {
	LogicalID string
	// Action and Phase narrow the fault. Empty matches all.
	Action Action
	Phase  Phase
	Delay  time.Duration
	// Fail is the reason to fail with. Empty only delays.
	Fail string
	// Times limits how often the fault strikes. Zero is always.
	Times int
}

// Action is what is done to a resource: a custom resource's RequestType.
type Action string

// The actions.
const (
	Create Action = "Create"
	Update Action = "Update"
	Delete Action = "Delete"
)

// Phase is a part of an operation.
type Phase string

// The phases. A failed create goes from Forward straight to RollbackCleanup.
const (
	Forward         Phase = "forward"
	Cleanup         Phase = "cleanup"
	Rollback        Phase = "rollback"
	RollbackCleanup Phase = "rollback cleanup"
	Teardown        Phase = "teardown"
)
