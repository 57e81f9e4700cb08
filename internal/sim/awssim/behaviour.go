package awssim

import (
	"cmp"
	"fmt"
	"strconv"
	"time"
)

// Behaviour switches on AWS's faults and unconfirmed habits. The zero value is
// a well-behaved AWS. A float64 is a share of calls, from 0 to 1.
type Behaviour struct {
	Latency time.Duration // the longest round trip; default 20 ms

	// IAM and Identity Center.
	StaleFor   time.Duration // each read sees a state up to this old, so reads go back and forth
	PageSize   int           // the longest page; default 100. Stack events get ten times as many, up to 100.
	ShortPages bool          // pages may be shorter, or empty
	Throttle   float64       // CloudFormation too

	// IAM.
	NotFoundFor            time.Duration // a new principal or policy may be not found for this long
	PolicyQuota            int           // for each principal; default 10
	ConcurrentModification float64       // of writes that overlap another to the same principal
	LostWrites             float64       // of such writes: they succeed and change nothing
	MissingHasNoPath       bool          // a missing principal is authorised as if it had no path
	IAMRateLimit           bool          // token buckets, at IAMWriteRate and IAMReadRate
	DeprecatedReattaches   bool          // attaching a deprecated policy succeeds where it is already attached
	BareStarMatchesNoARN   bool          // under ArnLike, a pattern with fewer than six fields matches nothing

	AuthorizationDetailsTime time.Duration // each page of GetAccountAuthorizationDetails takes this much longer

	// Identity Center.
	SSORateLimit       bool          // 20 calls a second
	SSOConflicts       bool          // a change conflicts with an overlapping change or provisioning of its set
	InstanceConflicts  bool          // and with those of any other set
	ReferenceNameClash bool          // two references with one name and different paths clash
	SetQuota           int           // default 25
	ProvisionTime      time.Duration // default 2 s
	ProvisionJitter    time.Duration // up to this much longer
	NoAccountNotFound  bool          // provisioning a set in no account is not found
	TeardownNotFound   bool          // a provisioning's status is not found once an assignment of its set is removed

	// Provisioning.
	ProvisionOneTime       time.Duration // of one account; default 5 s, or ProvisionTime if that is less
	StopAtFailedAccount    bool          // accounts with higher ids than one that fails get nothing
	AssignmentDeletionTime time.Duration // a provisioning that overlaps an assignment's deletion, which takes this long, fails
	StuckProvisionings     float64       // they stay IN_PROGRESS for ever, and change no account
	StuckKeepsConflicting  bool          // and go on causing the conflicts that are switched on
	ProvisioningLimit      ProvisioningLimit
	ProvisioningLimitError string // the code that one too many is refused with; default ThrottlingException
	ClosedNotOutdated      bool   // a closed account is never listed as outdated
	ChangedBackIsLatest    bool   // nor is an account that has what the set has now, whatever changed in between
	ClosedIsTakingLonger   bool   // a closed account's failure says "is taking longer", and not "takes longer"

	// Assignments. Operations also conflict with the set's changes, as SSOConflicts and InstanceConflicts say.
	AssignmentTime             time.Duration // of a creation or deletion; default 3 s
	AssignmentJitter           time.Duration // up to this much longer
	StatusNotFoundFor          time.Duration // an operation's status is not found at first
	FailedAssignments          float64       // they end FAILED with InternalFailure
	StuckAssignments           float64       // they stay IN_PROGRESS for ever, and change nothing
	RoleConflicts              bool          // two operations of one set in one account conflict
	AccountConflicts           bool          // so do any two in one account
	CreateRefreshesRole        bool          // a creation brings an outdated role up to date
	ClosedFailureTime          time.Duration // an operation fails in a closed account after this long; default 1 min
	ClosedRefusesDelete        bool          // a deletion fails there too
	GonePrincipalRefusesDelete bool          // a deletion fails once its user or group is deleted
	DepartedRefusesDelete      bool          // a deletion is denied in an account that has left, as a creation is
	DepartedFailsLate          bool          // both end FAILED there instead of being denied
	DepartureDropsAssignments  bool          // an account's assignments go when it leaves
	PrincipalListOmitsGroups   bool          // ListAccountAssignmentsForPrincipal leaves out what a user has through groups

	// The identity store and Organizations. StaleFor, the pages' switches and Throttle hold for them too.
	DirectoryRateLimit bool          // 20 calls a second of each kind
	DirectorySyncTime  time.Duration // an assignment does not find a new user or group for this long
	DirectoryKeyFault  string        // as KeyFault, for the store alone
	NamesIgnoreCase    bool          // in GetGroupId and GetUserId
	NameLookupError    string        // both always fail with this code, as on some Active Directory stores
	OrgRateLimit       bool          // 1 to 20 calls a second, by operation
	NoOrganization     bool          // the account is in none
	StatusRetired      bool          // an account has a State, and no Status
	StaleLookups       bool          // ListParents and the Describe and Get calls of both are as stale as lists

	// The instance.
	PermissionSetsDisabled bool   // DescribeInstance says so, and calls about permission sets are invalid
	CustomerKey            bool   // a function needs kms:Decrypt
	KeyFault               string // every call on the instance fails with this Reason, such as KeyNotFound
	// ManagementAccount, if it is another account, makes this one a delegated administrator.
	// If it is this account, a provisioning here uses the calling function's IAM permissions.
	ManagementAccount     string
	CertificateRolledOver bool   // and these must include iam:UpdateSAMLProvider
	ReplicaRegion         string // the instance is listed there too, but permission sets do not work
	ReplicaError          string // the code that they fail with; default ValidationException

	// SQS. A repeat comes up to DuplicateDelay later.
	LostMessages, RepeatedMessages float64
	MessageDelay                   time.Duration // a message comes up to this much later than it should
	ThrottledBatchesWait           bool          // a throttled batch is not tried again before its visibility timeout ends

	// Lambda.
	Duplicates      float64       // of events, delivered twice
	DuplicateDelay  time.Duration // the second delivery comes up to this much later
	DeliveryDelay   time.Duration // an event waits up to this long
	LockStepRetries bool          // events throttled together come back together, to within a second
	FreshRoleDenied time.Duration // a function gets AccessDenied for this long after Register

	// CloudFormation.
	EventPropertiesLimit int // a stack event's ResourceProperties are cut after this many bytes
	URLStyle             URLStyle
}

// ProvisioningLimit is a reading of AWS's quota of three ProvisionPermissionSet calls at once.
type ProvisioningLimit int

// The readings of the quota.
const (
	NoProvisioningLimit ProvisioningLimit = iota
	ThreeCalls                            // three calls may overlap; each lasts for Latency
	ThreeUnfinished                       // three provisionings may be IN_PROGRESS, whatever their sets
)

func (b *Behaviour) latency() time.Duration { return cmp.Or(b.Latency, 20*time.Millisecond) }

// SetBehaviour edits the switches of a running Cloud. edit must not call the Cloud.
func (c *Cloud) SetBehaviour(edit func(*Behaviour)) {
	c.mu.Lock()
	defer c.unlock()
	c.SSO.settle() // What is due has ended under the old switches.
	edit(&c.behaviour)
	c.Org.ensure(c.SSO.owner())
}

// history keeps a value's past, for stale reads. Values are never edited in place.
type history[T any] []version[T]

type version[T any] struct {
	since time.Time
	value T
}

func (h *history[T]) set(value T) { h.setAt(time.Now(), value) }

func (h *history[T]) setAt(t time.Time, value T) { *h = append(*h, version[T]{t, value}) }

func (h history[T]) at(t time.Time) (value T) {
	for i := len(h) - 1; i >= 0; i-- {
		if !h[i].since.After(t) {
			return h[i].value
		}
	}
	return value
}

func (h history[T]) now() (value T) {
	if len(h) == 0 {
		return value
	}
	return h[len(h)-1].value
}

// readTime is the moment whose state a read sees. Half of all reads are fresh.
func (c *Cloud) readTime(call Call) time.Time {
	if c.behaviour.StaleFor == 0 || c.Chance(call, "fresh", 0.5) {
		return time.Now()
	}
	return time.Now().Add(-c.upTo(call, "stale", c.behaviour.StaleFor))
}

// lookupTime is readTime for a read of one thing in the identity store or Organizations.
func (c *Cloud) lookupTime(call Call) time.Time {
	if c.behaviour.StaleLookups {
		return c.readTime(call)
	}
	return time.Now()
}

// page cuts one page from items and returns the next page's token, if any.
func page[T any](c *Cloud, call Call, items []T, token, limit string) ([]T, string) {
	size := cmp.Or(c.behaviour.PageSize, 100)
	if n, _ := strconv.Atoi(limit); n > 0 {
		size = min(size, n)
	}
	return pageOfSize(c, call, items, token, size)
}

func pageOfSize[T any](c *Cloud, call Call, items []T, token string, size int) ([]T, string) {
	from, _ := strconv.Atoi(token)
	from = min(max(from, 0), len(items))
	size = min(size, len(items)-from)
	if c.behaviour.ShortPages {
		size = int(c.Draw(call, "page") % uint64(size+1))
	}
	if from+size == len(items) {
		return items[from:], ""
	}
	// Varied padding keeps an empty page from repeating its token, which stops SDK paginators.
	return items[from : from+size], fmt.Sprintf("%0*d", len(token)%8+9, from+size)
}
