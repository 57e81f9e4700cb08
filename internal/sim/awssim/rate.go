package awssim

import (
	"cmp"
	"strings"
	"time"
)

// IAM's rates are not published. These are assumed, in calls a second.
const (
	IAMWriteRate = 3  // of all writes together
	IAMReadRate  = 15 // of each kind of read
)

// organizationsRates are in calls a second. Every other call has 20, as each of the identity store's does.
var organizationsRates = map[string]int{
	"ListRoots": 1, "DescribeOrganizationalUnit": 2, "ListAccounts": 8,
	"ListAccountsForParent": 5, "ListOrganizationalUnitsForParent": 5, "ListParents": 5,
}

// throttle refuses a call that is over its service's rate, or that the Throttle switch picks.
func (c *Cloud) throttle(req *request) error {
	b, name := &c.behaviour, req.Service+":"+req.Operation
	picked := c.Chance(req.Call, "throttle", b.Throttle)
	switch req.Service {
	case "sso":
		if picked || b.SSORateLimit && c.SSO.overLimit() {
			return fail("ThrottlingException", "Rate exceeded")
		}
	case "identitystore":
		if picked || b.DirectoryRateLimit && c.overRate(name, 20) {
			return fail("ThrottlingException", "Rate exceeded")
		}
	case "organizations":
		if picked || b.OrgRateLimit && c.overRate(name, cmp.Or(organizationsRates[req.Operation], 20)) {
			return fail("TooManyRequestsException", "AWS Organizations can't complete your request because another request is already in progress. Try again later.")
		}
	case "iam":
		bucket, rate := "iam:write", IAMWriteRate
		if strings.HasPrefix(req.Operation, "Get") || strings.HasPrefix(req.Operation, "List") {
			bucket, rate = name, IAMReadRate
		}
		if picked || b.IAMRateLimit && c.overRate(bucket, rate) {
			return fail("Throttling", "Rate exceeded")
		}
	case "cloudformation":
		if picked {
			return fail("Throttling", "Rate exceeded")
		}
	}
	return nil
}

// overRate takes a token from a bucket, or reports that it has none. A bucket holds
// one second's worth, and is kept as the time at which it will be full again.
func (c *Cloud) overRate(bucket string, perSecond int) bool {
	owed := max(time.Until(c.fullAt[bucket]), 0) + time.Second/time.Duration(perSecond)
	if owed > time.Second {
		return true
	}
	c.fullAt[bucket] = time.Now().Add(owed)
	return false
}

// overLimit allows Identity Center 20 calls in any one second.
func (s *SSO) overLimit() bool {
	for len(s.recent) > 0 && time.Since(s.recent[0]) >= time.Second {
		s.recent = s.recent[1:]
	}
	if len(s.recent) >= 20 {
		return true
	}
	s.recent = append(s.recent, time.Now())
	return false
}
