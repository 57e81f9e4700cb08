package ledgers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/store/table"
	"github.com/policylatch/policylatch/lockddb"
)

// An item holds 400 KB (assumption item-size). No order of events may leave one that
// cannot be written, so its bytes are budgeted:
//
//   - The ledger grows only by taking a request up, and three times the request's size
//     is set aside for that. A request that does not fit waits. What the target's own
//     policies add, as the notes about them do, is bounded by IAM's quota and fits in the margin.
//   - Releases may use room that other requests may not, and each one that finds its
//     claim leaves the ledger smaller.
//   - Outcomes and the inbox only save time. An event that finds neither its outcome
//     nor its request posts the request again. So both may be cut at any moment.
const (
	// claimsBudget is the most that standing claims may take: about 700 of one policy each.
	claimsBudget = 216 << 10
	// jobsBudget and outcomesBudget are for work in progress and work just done.
	jobsBudget     = 64 << 10
	outcomesBudget = 24 << 10
	// ledgerBudget is the size from which only releases are taken up, up to releaseBudget.
	ledgerBudget  = 296 << 10
	releaseBudget = 320 << 10
	// inboxBudget leaves the rest of the item as a margin.
	inboxBudget = 64 << 10
	// maxRequest is more than a target that is full of the longest ARNs needs, with the longest Except.
	maxRequest = 24 << 10
	// maxTaken keeps the list of attributes to remove inside an expression's 4 KB.
	maxTaken = 100
)

// CheckSize refuses a request that no ledger could take.
func CheckSize(target attach.Target, request ledger.Request) error {
	if size(encodeRequest(request)) > maxRequest {
		return fmt.Errorf("%s cannot hold %d policies. List fewer: AWS allows about 25 on one target", target.Title(), len(request.Policies))
	}
	return nil
}

func size(value any) int {
	body, _ := json.Marshal(value) // The stored types always encode.
	return len(body)
}

// Size is the bytes that a read of the item costs, but for the lock's few.
func (s Snapshot) Size() int {
	return len(table.Text(s.item[table.DocumentAttribute])) + inboxSize(s.item)
}

// InboxHasRoom reports whether it is worth posting a request.
func (s Snapshot) InboxHasRoom() bool { return inboxSize(s.item) < inboxBudget/2 }

func inboxSize(item table.Item) (bytes int) {
	for name, value := range item {
		if strings.HasPrefix(name, requestPrefix) {
			bytes += len(name) + len(table.Text(value))
		}
	}
	return bytes
}

// usage is how many bytes a ledger takes, and how many of them its claims and its jobs.
type usage struct {
	all, claims, jobs int
	// admitted counts the requests that admit has added.
	admitted int
}

func usageOf(l *ledger.Ledger) usage {
	return usage{
		all:    size(encodeLedger(l)),
		claims: size(encodeLedger(&ledger.Ledger{Target: l.Target, Claims: l.Claims})),
		jobs:   size(encodeLedger(&ledger.Ledger{Target: l.Target, Jobs: l.Jobs})),
	}
}

// admit reports whether the ledger has room to take the request up, and counts it if so.
func (u *usage) admit(l *ledger.Ledger, request ledger.Request) bool {
	bytes, budget := size(encodeRequest(request)), ledgerBudget
	if request.Op == ledger.OpRelease {
		budget = releaseBudget
	}
	alone := len(l.Jobs) == 0 && u.admitted == 0
	switch {
	case alone && request.Op == ledger.OpRelease && l.Claim(request.Claim) != nil:
		// One release at a time is within the margin, so the ledger can always shrink.
	case u.all+3*bytes > budget, !alone && u.jobs+bytes > jobsBudget:
		return false
	}
	u.all, u.jobs, u.admitted = u.all+3*bytes, u.jobs+bytes, u.admitted+1
	return true
}

// withinBudget is the ledger without its oldest outcomes, if they take too much room.
func withinBudget(l *ledger.Ledger) *ledger.Ledger {
	trimmed := *l
	for len(trimmed.Outcomes) > 1 && size(encodeLedger(&ledger.Ledger{Target: l.Target, Outcomes: trimmed.Outcomes})) > outcomesBudget {
		trimmed.Outcomes = trimmed.Outcomes[(len(trimmed.Outcomes)+7)/8:]
	}
	return &trimmed
}

func tooLarge(err error) bool {
	return retry.Code(err) == "ValidationException" && strings.Contains(retry.Message(err), "exceeded the maximum allowed size")
}

// makeRoom is for an item that refuses a write for its size. It needs no lock.
//
// Format 1 had no budget, and its ledger is rewritten as the same one in format 2,
// which is far smaller. Otherwise the inbox is what has overflowed, and is cut.
func (s *Store) makeRoom(ctx context.Context, target attach.Target) error {
	snapshot, err := s.Read(ctx, target)
	if err != nil {
		return err
	}
	if table.FormatOf(snapshot.item) == 1 {
		return s.upgrade(ctx, target, snapshot)
	}
	// Releases are cut last, as their events may have given up on them.
	inbox := slices.Clone(snapshot.Inbox)
	slices.Reverse(inbox)
	releases := slices.DeleteFunc(slices.Clone(inbox), func(r ledger.Request) bool { return r.Op != ledger.OpRelease })
	inbox = append(slices.DeleteFunc(inbox, func(r ledger.Request) bool { return r.Op == ledger.OpRelease }), releases...)

	var cut []string
	for excess := inboxSize(snapshot.item) - inboxBudget/2; excess > 0 && len(cut) < min(len(inbox), 3*maxTaken); {
		name := requestPrefix + inbox[len(cut)].ID
		cut, excess = append(cut, name), excess-len(name)-len(table.Text(snapshot.item[name]))
	}
	_, err = s.Locker.Write(ctx, key(target), lockddb.Change{Remove: cut})
	return err
}

func (s *Store) upgrade(ctx context.Context, target attach.Target, snapshot Snapshot) error {
	upgraded, err := table.Encode(encodeLedger(withinBudget(snapshot.Ledger)), 0)
	if err != nil {
		return err
	}
	_, err = s.Client.UpdateItem(ctx, &dynamodb.UpdateItemInput{
		TableName: &s.Table, Key: table.Key(key(target), lockddb.SortKey),
		UpdateExpression: aws.String("SET #doc = :new, #v = :v"), ConditionExpression: aws.String("#doc = :old"),
		ExpressionAttributeNames: map[string]string{"#doc": table.DocumentAttribute, "#v": table.FormatAttribute},
		ExpressionAttributeValues: table.Item{
			":new": upgraded[table.DocumentAttribute], ":v": upgraded[table.FormatAttribute], ":old": snapshot.item[table.DocumentAttribute],
		},
	})
	if _, changed := errors.AsType[*types.ConditionalCheckFailedException](err); changed {
		return nil
	}
	return err
}
