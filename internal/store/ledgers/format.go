package ledgers

import (
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/targets"
)

// These types are format 2. To keep the item small, each ARN is stored once, in
// the document's dictionary, and named elsewhere by its place there; times are Unix
// milliseconds; and defaults are left out. encode.go and decode.go map them to package ledger's.

// ref is a place in the dictionary, counted from 1. 0 is the empty text.
type ref int

// millis is a time. 0 is the zero time.
type millis int64

func toMillis(t time.Time) millis {
	if t.IsZero() {
		return 0
	}
	return millis(t.UnixMilli())
}

func (m millis) time() time.Time {
	if m == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(m)).UTC()
}

type document struct {
	Target            attach.Target      `json:"target"`
	Dictionary        []string           `json:"dictionary,omitempty"`
	Principal         storedPrincipal    `json:"principal,omitzero"`
	Claims            []storedClaim      `json:"claims,omitempty"`
	Attachments       []storedAttachment `json:"attachments,omitempty"`
	OriginalBoundary  ref                `json:"originalBoundary,omitempty"`
	BoundaryWrite     *storedWrite       `json:"boundaryWrite,omitempty"`
	Jobs              []storedJob        `json:"jobs,omitempty"`
	NeedsProvisioning bool               `json:"needsProvisioning,omitempty"`
	Provisioning      storedProvisioning `json:"provisioning,omitzero"`
	Unanswered        storedUnanswered   `json:"unanswered,omitzero"`
	Released          map[string]millis  `json:"released,omitempty"`
	Outcomes          []storedOutcome    `json:"outcomes,omitempty"`
}

// posted is a request in the inbox. It has a format of its own, since it is
// written without reading the item.
type posted struct {
	Format     int      `json:"v"`
	Dictionary []string `json:"dictionary,omitempty"`
	// Request has a key of its own. The release that wrote format 1 reads all the keys that
	// it knows before it looks at Format, and calls the item damaged if one has another type.
	Request storedRequest `json:"request"`
}

type storedPrincipal struct {
	ID      ref    `json:"id"`
	Created millis `json:"created,omitempty"`
	Seen    millis `json:"seen"`
}

type storedTerms struct {
	// Purpose is left out for attachments, and IfAlreadyAttached for Keep.
	Purpose           *attach.Purpose           `json:"purpose,omitempty"`
	IfAlreadyAttached *attach.IfAlreadyAttached `json:"ifAlreadyAttached,omitempty"`
	Policies          []ref                     `json:"policies,omitempty"`
	Evict             ref                       `json:"evict,omitempty"`
	Exclusive         attach.Exclusivity        `json:"exclusive,omitempty"`
	Except            []ref                     `json:"except,omitempty"`
	MaxRemovals       int                       `json:"maxRemovals,omitempty"`
	Provision         bool                      `json:"provision,omitempty"`
	DeleteInline      bool                      `json:"deleteInline,omitempty"`
}

type storedClaim struct {
	ID        string `json:"id"`
	Stack     ref    `json:"stack"`
	Resource  string `json:"resource"`
	Principal ref    `json:"on,omitempty"`
	Since     millis `json:"since"`
	Renewed   millis `json:"renewed"`
	Seq       int64  `json:"seq"`
	storedTerms
	Releasing bool            `json:"releasing,omitempty"`
	Refusal   ref             `json:"refusal,omitempty"`
	Yields    []storedYield   `json:"yields,omitempty"`
	Removed   []storedRemoval `json:"removed,omitempty"`
	Origins   []ledger.Origin `json:"origins,omitempty"`
}

type storedYield struct {
	Policy ref    `json:"policy"`
	To     string `json:"to"`
}

type storedRemoval struct {
	Policy ref   `json:"policy"`
	Seq    int64 `json:"seq"`
}

type storedAttachment struct {
	Policy ref           `json:"policy"`
	Origin ledger.Origin `json:"origin,omitempty"`
	Write  *storedWrite  `json:"write,omitempty"`
	Listed millis        `json:"listed,omitempty"`
}

type storedWrite struct {
	Policy   ref    `json:"policy,omitempty"`
	InFlight bool   `json:"inFlight,omitempty"`
	GivenUp  bool   `json:"givenUp,omitempty"`
	At       millis `json:"at,omitempty"`
	Reverses millis `json:"reverses,omitempty"`
	Earlier  []ref  `json:"earlier,omitempty"`
}

type storedRequest struct {
	ID       string    `json:"id"`
	Op       ledger.Op `json:"op"`
	Claim    string    `json:"claim,omitempty"`
	Stack    ref       `json:"stack,omitempty"`
	Resource string    `json:"resource,omitempty"`
	Seq      int64     `json:"seq"`
	storedTerms
	Rollback    bool           `json:"rollback,omitempty"`
	Committed   int64          `json:"committed,omitempty"`
	NoRemovals  bool           `json:"noRemovals,omitempty"`
	SkipListed  bool           `json:"skipListed,omitempty"`
	Successor   *storedTerms   `json:"successor,omitempty"`
	Teardown    bool           `json:"teardown,omitempty"`
	StopIfGone  bool           `json:"stopIfGone,omitempty"`
	Leave       bool           `json:"leave,omitempty"`
	ForceSince  millis         `json:"forceSince,omitempty"`
	TagsChanged millis         `json:"tagsChanged,omitempty"`
	Renamed     *storedRenamed `json:"renamed,omitempty"`
	Operator    string         `json:"operator,omitempty"`
	Received    millis         `json:"received"`
	Deadline    millis         `json:"deadline"`
}

type storedRenamed struct {
	Claim    storedClaim     `json:"claim"`
	Origins  []ledger.Origin `json:"origins,omitempty"`
	Original ref             `json:"original,omitempty"`
	Others   []ref           `json:"others,omitempty"`
	Listed   bool            `json:"listed,omitempty"`
}

type storedJob struct {
	storedRequest
	Stage ledger.Stage `json:"stage"`
	Taken millis       `json:"taken"`
	storedMarks
	Unproven storedMarks   `json:"unproven,omitzero"`
	Before   *storedBefore `json:"before,omitempty"`
	storedReport
}

// storedMarks has lists of policies by their reason.
type storedMarks struct {
	Marks         map[ledger.Reason][]ref `json:"marks,omitempty"`
	BoundaryMarks map[ledger.Reason][]ref `json:"boundaryMarks,omitempty"`
}

type storedBefore struct {
	storedTerms
	Seq       int64 `json:"seq"`
	Principal ref   `json:"on,omitempty"`
}

type storedReport struct {
	Failure       ref   `json:"failure,omitempty"`
	Notes         []ref `json:"notes,omitempty"`
	Left          []ref `json:"left,omitempty"`
	NotRestored   []ref `json:"notRestored,omitempty"`
	Unprovisioned bool  `json:"unprovisioned,omitempty"`
}

type storedOutcome struct {
	Request string `json:"request"`
	Expires millis `json:"expires"`
	storedReport
}

type storedProvisioning struct {
	State     ledger.ProvisioningState `json:"state,omitempty"`
	ID        string                   `json:"id,omitempty"`
	Started   millis                   `json:"started,omitempty"`
	Ended     millis                   `json:"ended,omitempty"`
	Next      millis                   `json:"next,omitempty"`
	Failure   storedFailure            `json:"failure,omitzero"`
	Failures  int                      `json:"failures,omitempty"`
	Remaining []string                 `json:"remaining,omitempty"`
	Skipped   []string                 `json:"skipped,omitempty"`
}

type storedUnanswered struct {
	InFlight bool   `json:"inFlight,omitempty"`
	At       millis `json:"at,omitempty"`
}

type storedFailure struct {
	ID      string                    `json:"id,omitempty"`
	Done    bool                      `json:"done,omitempty"`
	Failure string                    `json:"reason"`
	Cause   targets.ProvisioningCause `json:"cause,omitempty"`
	Policy  attach.Policy             `json:"policy,omitempty"`
	Account string                    `json:"account,omitempty"`
	Advice  string                    `json:"advice,omitempty"`
}

func each[From, To any](items []From, convert func(From) To) (converted []To) {
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}
