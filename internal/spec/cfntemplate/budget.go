package cfntemplate

import (
	"fmt"
	"sync/atomic"
)

// Budget bounds the work on one stack and its nested stacks, counted as bytes made: by YAML
// aliases, by Fn::ForEach, by reading nested templates, and by every evaluation. Functions can
// multiply a small text without end, so the size of the file bounds nothing.
const Budget = 256 << 20

// What a node and a value count for, besides their text. Each is about what it takes in memory.
const (
	nodeCost  = 512
	valueCost = 64
)

// budget is what has been spent. A nil budget has no end.
type budget struct {
	spent atomic.Int64
	// refusal is set once, where the budget ran out, and is the answer to all later work.
	refusal atomic.Pointer[Error]
}

// spend takes from the budget. what begins the refusal, if this is where the budget ends.
func (b *budget) spend(cost int, file string, line int, what string) error {
	if b == nil || b.spent.Add(int64(cost)) <= Budget {
		return nil
	}
	b.refusal.CompareAndSwap(nil, &Error{file, line,
		fmt.Sprintf("%s to too much: one stack may take %d MB of work; write the values out, or split the stack", what, Budget>>20)})
	return b.refusal.Load()
}

func (e *Evaluator) spend(cost int, at *Node) error {
	return e.Template.budget.spend(cost, e.scope(at).file, at.Line, "functions expand")
}

// costOf leaves out the items of a list or a map, which were paid for when they were made.
func costOf(value any) int {
	switch v := value.(type) {
	case string:
		return valueCost + len(v)
	case Unknown:
		return valueCost + len(v.Expression)
	case []any:
		return valueCost + len(v)
	}
	return valueCost
}

// OverBudget returns the refusal if work on an expanded template has passed the Budget.
// A caller that passes over errors in evaluation must ask this before it trusts a result.
func (t *Template) OverBudget() error {
	if t.budget == nil || t.budget.refusal.Load() == nil {
		return nil
	}
	return t.budget.refusal.Load()
}
