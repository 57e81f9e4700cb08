// Package table is what all our DynamoDB items have in common: their keys, their
// format version, a JSON document as their body, and errors that name the table.
package table

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/policylatch/policylatch/internal/aws/retry"
)

const (
	// Format is the newest version of an item that this build reads. Only an item
	// that is about account assignments is written with it.
	Format = 3
	// PolicyFormat is the version of every other item. So an account without
	// assignments can upgrade its regions in any order.
	PolicyFormat = 2
)

// Versioned is a document that may need a newer format than PolicyFormat.
type Versioned interface{ Format() int }

// The attributes that any item may have.
const (
	FormatAttribute   = "v"
	DocumentAttribute = "doc"
	TTLAttribute      = "ttl"
)

// Item is a DynamoDB item.
type Item = map[string]types.AttributeValue

// Key is an item's key.
func Key(pk, sk string) Item { return Item{"pk": String(pk), "sk": String(sk)} }

// String is a string attribute.
func String(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

// Number is a number attribute.
func Number(n int64) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: strconv.FormatInt(n, 10)}
}

// Text is the value of a string attribute, or "".
func Text(value types.AttributeValue) string {
	if s, ok := value.(*types.AttributeValueMemberS); ok {
		return s.Value
	}
	return ""
}

// Encode gives the attributes that store a document. With a lifetime of 0 it never expires.
func Encode(document any, lifetime time.Duration) (Item, error) {
	body, err := json.Marshal(document)
	if err != nil {
		return nil, err
	}
	item := Item{FormatAttribute: Number(PolicyFormat), DocumentAttribute: String(string(body))}
	if versioned, ok := document.(Versioned); ok {
		item[FormatAttribute] = Number(int64(versioned.Format()))
	}
	if lifetime > 0 {
		item[TTLAttribute] = Number(time.Now().Add(lifetime).Unix())
	}
	return item, nil
}

// FormatOf is the format of an item's document, or 0 if it has none.
func FormatOf(item Item) int {
	number, ok := item[FormatAttribute].(*types.AttributeValueMemberN)
	if !ok {
		return 0
	}
	version, err := strconv.Atoi(number.Value)
	if err != nil {
		return math.MaxInt
	}
	return version
}

// Decode reads an item's document, if it has one.
func Decode(item Item, document any) error {
	if version := FormatOf(item); version > Format {
		return fmt.Errorf("item %s has format %d and this release reads up to %d; upgrade policylatch here", Text(item["pk"]), version, Format)
	}
	if body := Text(item[DocumentAttribute]); body != "" {
		if err := json.Unmarshal([]byte(body), document); err != nil {
			return fmt.Errorf("item %s is damaged (%w); restore it from a backup", Text(item["pk"]), err)
		}
	}
	return nil
}

// Error is a failure to use the table.
type Error struct {
	Table string
	Err   error
}

// Wrap names the table in err. It returns nil for nil.
func Wrap(name string, err error) error {
	if err == nil {
		return nil
	}
	return &Error{Table: name, Err: err}
}

// Unusable reports whether err says that the table is missing or denied to us.
func Unusable(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && (retry.Denied(failure.Err) || failure.missing())
}

func (e *Error) missing() bool { return retry.Code(e.Err) == "ResourceNotFoundException" }

func (e *Error) Unwrap() error { return e.Err }

func (e *Error) Error() string {
	switch {
	case e.missing():
		return fmt.Sprintf("Table %q does not exist. Restore it, or correct POLICYLATCH_TABLE. %s", e.Table, retry.Citation(e.Err))
	case retry.Denied(e.Err):
		return fmt.Sprintf("Access to table %q was denied. Allow the call in the caller's IAM policy: %s", e.Table, retry.Message(e.Err))
	case retry.WasInterrupted(e.Err) || errors.Is(e.Err, context.DeadlineExceeded):
		return fmt.Sprintf("Table %q did not take the request in time: %v", e.Table, e.Err)
	}
	return fmt.Sprintf("Table %q cannot be used: %s", e.Table, retry.Message(e.Err))
}
