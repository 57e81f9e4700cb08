package targets

import "errors"

// Cause says what a round can do about a refusal.
type Cause int

// The causes.
const (
	// Permanent cannot heal.
	Permanent Cause = iota
	// NotFound heals if the target or the policy was made a moment ago.
	NotFound
	// Busy is another change in progress, or this one already made.
	Busy
	// Full heals if another policy is detached.
	Full
)

// Refusal is AWS's no. Its reason names the target, the cause and the fix.
type Refusal struct {
	Cause  Cause
	Reason string
}

func (r *Refusal) Error() string { return r.Reason }

// AsRefusal returns err's refusal, or nil.
func AsRefusal(err error) *Refusal {
	refusal, _ := errors.AsType[*Refusal](err)
	return refusal
}
