package model

import (
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

// caller is one of Lambda's requests, over all its tries: a pass, or a delivery of an event.
type caller struct {
	began time.Time
	pass  bool
	// payload holds the signature of the event that it serves.
	payload string
	// tries counts a pass's invocations, and good those that reported no failure.
	tries, good int
}

// Invoked notes the start of an invocation.
func (m *Model) Invoked(request string, payload []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.callers[request] == nil {
		m.callers[request] = &caller{began: time.Now(), payload: string(payload), pass: strings.Contains(string(payload), `"reconcile"`)}
	}
	m.callers[request].tries++
}

// Passed notes that an invocation has reported a pass without a failure.
func (m *Model) Passed(request string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.callers[request].good++
}

// callerOf reads Lambda's "function/request#try". It is nil for anybody but the function.
func (m *Model) callerOf(name string) *caller {
	_, request, _ := strings.Cut(name, "/")
	if end := strings.IndexAny(request, "+#"); end >= 0 {
		request = request[:end]
	}
	return m.callers[request]
}

func (by *caller) serves(x *stacksim.Exchange) bool {
	_, signature, _ := strings.Cut(x.ResponseURL, "Signature=")
	return strings.Contains(by.payload, signature)
}

func (by *caller) succeeded() bool { return by.good == by.tries }
