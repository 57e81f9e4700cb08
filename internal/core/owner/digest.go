package owner

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
)

// Digest is a short hash of a value that came from JSON.
func Digest(value any) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(value) // It came from JSON, and map keys are sorted.
	return hex.EncodeToString(hash.Sum(nil))[:KeyLength]
}

// PropertyDigests is an Event's Properties. serviceTimeout is the one at the
// event's top level, or nil.
//
// CloudFormation's own properties do not count, since ServiceTimeout can be among
// the properties of one event and not of the next (assumption timeout-place).
// Format 1 counted them, wherever they were.
func PropertyDigests(properties map[string]any, serviceTimeout any) []string {
	ours := maps.Clone(properties)
	delete(ours, "ServiceTimeout")
	withoutTimeout, withTimeout := Digest(ours), Digest(properties)
	if ours != nil && serviceTimeout != nil {
		ours["ServiceTimeout"] = serviceTimeout
		withTimeout = Digest(ours)
		delete(ours, "ServiceTimeout")
	}
	delete(ours, "ServiceToken")
	return []string{Digest(ours), withoutTimeout, withTimeout}
}
