package cost

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/policylatch/policylatch/lockddb"
)

// lockRequest is one request for an item that holds a lock.
type lockRequest struct {
	invocation         int
	answered           time.Time
	acquired, released bool
}

// lockWatch reads from the wire who takes and releases locks, which the simulator's log of calls does not say.
type lockWatch struct {
	mu          sync.Mutex
	invocations int
	requests    []lockRequest
}

func (w *lockWatch) take() []lockRequest {
	w.mu.Lock()
	defer w.mu.Unlock()
	requests := w.requests
	w.requests = nil
	return requests
}

// client watches one invocation.
func (w *lockWatch) client(next aws.HTTPClient) aws.HTTPClient {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.invocations++
	return &http.Client{Transport: watchedTransport{w, w.invocations, next}}
}

type watchedTransport struct {
	*lockWatch
	invocation int
	next       aws.HTTPClient
}

func (t watchedTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if !strings.HasPrefix(r.Header.Get("X-Amz-Target"), "DynamoDB") {
		return t.next.Do(r)
	}
	body, err := io.ReadAll(r.Body)
	_ = r.Body.Close()
	if err != nil {
		return nil, err
	}
	var input struct {
		Key              struct{ SK struct{ S string } }
		UpdateExpression string
	}
	if err := json.Unmarshal(body, &input); err != nil {
		return nil, err
	}
	r = r.Clone(r.Context())
	r.Body = io.NopCloser(bytes.NewReader(body))
	response, err := t.next.Do(r)
	if err == nil && input.Key.SK.S == lockddb.SortKey {
		set, removed, _ := strings.Cut(input.UpdateExpression, "REMOVE ")
		ok := response.StatusCode == http.StatusOK
		t.mu.Lock()
		defer t.mu.Unlock()
		t.requests = append(t.requests, lockRequest{
			invocation: t.invocation, answered: time.Now(),
			acquired: ok && strings.Contains(set, "lockToken"), released: ok && strings.Contains(removed, "lockToken"),
		})
	}
	return response, err
}

// handOffs are the times from a release until the lock was taken by an
// invocation that was already waiting. The run must have one target.
func (r Run) handOffs() (gaps []time.Duration) {
	var released time.Time
	arrived := map[int]time.Time{}
	for _, request := range r.lock {
		since, waited := arrived[request.invocation]
		switch {
		case request.released:
			released = request.answered
		case !waited:
			arrived[request.invocation] = request.answered
		case request.acquired && since.Before(released):
			gaps = append(gaps, request.answered.Sub(released))
		}
	}
	return gaps
}

// waiterRates are the requests a second of each invocation that waited for a
// second or more, until it was served or took the lock. The run must have one target.
func (r Run) waiterRates() (rates []float64) {
	waits, held := map[int][]time.Time{}, map[int]bool{}
	for _, request := range r.lock {
		if !held[request.invocation] {
			waits[request.invocation] = append(waits[request.invocation], request.answered)
			held[request.invocation] = request.acquired
		}
	}
	for _, times := range waits {
		if waited := times[len(times)-1].Sub(times[0]); waited >= time.Second {
			rates = append(rates, float64(len(times)-1)/waited.Seconds())
		}
	}
	return rates
}
