package awssim

import (
	"strings"
	"time"
)

// IAM's rates are not published. These are assumed, in calls a second, and each bucket holds one second's worth.
const (
	IAMWriteRate = 3  // of all writes together
	IAMReadRate  = 15 // of each kind of read
)

// overLimit takes a token from the operation's bucket, or reports that it has none.
// A bucket is kept as the time at which it will be full again.
func (s *IAM) overLimit(operation string) bool {
	bucket, interval := "write", time.Second/IAMWriteRate
	if strings.HasPrefix(operation, "Get") || strings.HasPrefix(operation, "List") {
		bucket, interval = operation, time.Second/IAMReadRate
	}
	owed := max(time.Until(s.fullAt[bucket]), 0) + interval
	if owed > time.Second {
		return true
	}
	s.fullAt[bucket] = time.Now().Add(owed)
	return false
}
