package awssim

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/lambdacontext"
	"github.com/aws/aws-sdk-go-v2/aws"
)

// Handler is a function's code. It has the shape of lambda.Handler.
type Handler interface {
	Invoke(ctx context.Context, payload []byte) ([]byte, error)
}

// HandlerFunc makes a Handler of a func.
type HandlerFunc func(ctx context.Context, payload []byte) ([]byte, error)

// Invoke calls f.
func (f HandlerFunc) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	return f(ctx, payload)
}

// Function is a Lambda function.
type Function struct {
	Name        string
	Role        string        // its execution role's ARN; only shown
	Timeout     time.Duration // default 900 s
	Environment map[string]string
	Concurrency int           // 0 is unlimited
	MaxEventAge time.Duration // default 6 h
	OnFailure   string        // another function's name or ARN
	// RecursiveLoop is "Allow" to switch loop detection off.
	RecursiveLoop string
	// New is called for each invocation, with a config that names it as the caller.
	New func(aws.Config) Handler
}

// Invocation is one finished run of a function, or one dropped event.
type Invocation struct {
	Function, RequestID, Caller string
	Start, End                  time.Time
	Payload                     []byte
	Err                         error // nil if it returned well
}

type function struct {
	Function
	registered time.Time
	active     int
}

type event struct {
	function *function
	id       string
	payload  []byte
	depth    int // how many invocations led to this one
	queued   time.Time
}

// Lambda runs functions asynchronously.
type Lambda struct {
	c         *Cloud
	functions map[string]*function
	pending   int
	idle      chan struct{} // closed when pending falls to zero
	finished  []Invocation
}

// maxChain is how many invocations in a row Lambda allows before it takes them for a loop.
const maxChain = 16

// cutsOff reports whether loop detection drops an event that so many invocations led to.
func (f *function) cutsOff(depth int) bool { return depth >= maxChain && f.RecursiveLoop != "Allow" }

// ARN returns a function's ARN.
func (l *Lambda) ARN(name string) string {
	return "arn:" + l.c.Partition + ":lambda:" + l.c.Region + ":" + l.c.Account + ":function:" + name
}

// Register adds or replaces a function and returns its ARN.
func (l *Lambda) Register(f Function) string {
	l.c.mu.Lock()
	defer l.c.unlock()
	f.Timeout, f.MaxEventAge = cmp.Or(f.Timeout, 900*time.Second), cmp.Or(f.MaxEventAge, 6*time.Hour)
	l.functions[f.Name] = &function{Function: f, registered: time.Now()}
	return l.ARN(f.Name)
}

func (l *Lambda) find(name string) (*function, error) {
	if f := l.functions[strings.TrimSuffix(strings.TrimPrefix(name, l.ARN("")), ":$LATEST")]; f != nil {
		return f, nil
	}
	return nil, fail("ResourceNotFoundException", "Function not found: %s", name)
}

// Invoke queues an event for a function, given by name or ARN.
func (l *Lambda) Invoke(name string, payload []byte) error {
	l.c.mu.Lock()
	defer l.c.unlock()
	return l.enqueue(name, slices.Clone(payload), 0)
}

// Every invokes a function at each interval, as a schedule does, until stop is called or the Cloud closes.
func (l *Lambda) Every(interval time.Duration, name string, payload []byte) (stop func()) {
	l.c.mu.Lock()
	defer l.c.unlock()
	ctx, stop := context.WithCancel(l.c.ctx)
	l.c.spawn(func() {
		for l.c.sleep(ctx, interval) {
			_ = l.Invoke(name, payload) // A schedule outlives its target.
		}
	})
	return stop
}

// Invocations returns the finished invocations in the order that they ended.
func (l *Lambda) Invocations() []Invocation {
	l.c.mu.Lock()
	defer l.c.unlock()
	return slices.Clone(l.finished)
}

// Billed returns the Lambda time of all finished invocations.
func (l *Lambda) Billed() time.Duration { return Billed(l.Invocations()) }

// Billed adds up how long invocations ran, each rounded up to a millisecond.
func Billed(invocations []Invocation) (total time.Duration) {
	for _, run := range invocations {
		total += (run.End.Sub(run.Start) + time.Millisecond - 1).Truncate(time.Millisecond)
	}
	return total
}

// WaitIdle returns once no event is waiting, running or due for a retry, and every queue is empty.
func (l *Lambda) WaitIdle(ctx context.Context) error {
	l.c.mu.Lock()
	pending, idle := l.pending, l.idle
	l.c.unlock()
	if pending == 0 {
		return nil
	}
	select {
	case <-idle:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *Lambda) enqueue(name string, payload []byte, depth int) error {
	f, err := l.find(name)
	if err != nil {
		return err
	}
	c, b := l.c, &l.c.behaviour
	e := event{function: f, id: c.nextUUID(), payload: payload, depth: depth, queued: time.Now()}
	call := Call{Time: e.queued, Resource: e.id}
	delays := []time.Duration{time.Millisecond + c.upTo(call, "delay", b.DeliveryDelay+time.Millisecond)}
	if c.Chance(call, "duplicate", b.Duplicates) {
		delays = append(delays, delays[0]+1+c.upTo(call, "again", b.DuplicateDelay+time.Millisecond))
	}
	for i, delay := range delays {
		label := f.Name + "/" + e.id + strings.Repeat("+duplicate", i)
		if c.spawn(func() { l.deliver(e, label, delay) }) {
			l.pending++
		}
	}
	return nil
}

// done ends one pending event or message. The mutex is held.
func (l *Lambda) done() {
	if l.pending--; l.pending == 0 {
		close(l.idle)
		l.idle = make(chan struct{})
	}
}

func (l *Lambda) deliver(e event, label string, delay time.Duration) {
	c := l.c
	defer func() {
		c.mu.Lock()
		defer c.unlock()
		l.done()
	}()
	attempts, backoff := 0, time.Second
	var err error
	for c.sleep(c.ctx, delay) {
		jitter := c.upTo(Call{Time: time.Now(), Caller: label}, "retry", time.Second)
		switch {
		case e.function.cutsOff(e.depth):
			l.giveUp(e, "RecursiveInvocationException", attempts, err)
			return
		case time.Since(e.queued) > e.function.MaxEventAge:
			l.giveUp(e, "EventAgeExceeded", attempts, err)
			return
		case !l.reserve(e.function):
			delay, backoff = l.throttledDelay(label, backoff, jitter), min(2*backoff, 5*time.Minute)
			continue
		}
		attempts++
		if _, err = l.run(e, fmt.Sprintf("%s#%d", label, attempts)); err == nil {
			return
		}
		if attempts == 3 {
			l.giveUp(e, "RetriesExhausted", attempts, err)
			return
		}
		delay = time.Duration(attempts)*time.Minute + jitter
	}
}

// throttledDelay spreads throttled events over the second half of their backoff, unless they move in lock-step.
func (l *Lambda) throttledDelay(label string, backoff, jitter time.Duration) time.Duration {
	l.c.mu.Lock()
	defer l.c.unlock()
	if l.c.behaviour.LockStepRetries {
		return backoff + jitter
	}
	return max(time.Second, backoff/2) + l.c.upTo(Call{Time: time.Now(), Caller: label}, "throttled", backoff/2)
}

func (l *Lambda) reserve(f *function) bool {
	l.c.mu.Lock()
	defer l.c.unlock()
	if f.Concurrency > 0 && f.active >= f.Concurrency {
		return false
	}
	f.active++
	return true
}

func (l *Lambda) run(e event, caller string) (reply []byte, err error) {
	c, f, start := l.c, e.function, time.Now()
	// Lambda stops a process at its deadline, before its own timers for that instant can act.
	life, kill := context.WithTimeout(c.ctx, f.Timeout)
	defer kill()
	p := &process{c: c, name: caller, function: f, depth: e.depth + 1, life: life, kill: kill}
	ctx := lambdacontext.NewContext(life, &lambdacontext.LambdaContext{AwsRequestID: e.id, InvokedFunctionArn: l.ARN(f.Name)})
	type result struct {
		reply []byte
		err   error
	}
	done := make(chan result, 1)
	c.running.Go(func() {
		reply, err := f.New(p.config()).Invoke(ctx, slices.Clone(e.payload))
		p.thaw()
		done <- result{reply, err}
	})
	select {
	case r := <-done:
		reply, err = r.reply, r.err
	case <-life.Done():
	}
	if time.Since(start) >= f.Timeout {
		err = fail("Sandbox.Timedout", "Task timed out after %.2f seconds", f.Timeout.Seconds())
	} else if life.Err() != nil {
		err = fail("Runtime.ExitError", "Runtime exited with error: signal: killed")
	}
	c.mu.Lock()
	defer c.unlock()
	f.active--
	l.finished = append(l.finished, Invocation{f.Name, e.id, caller, start, time.Now(), e.payload, err})
	return reply, err
}

// drop records an event that is given up without a run. The mutex is held.
func (l *Lambda) drop(e event, condition string) {
	now := time.Now()
	l.finished = append(l.finished, Invocation{e.function.Name, e.id, "", now, now, e.payload, fail(condition, "The event was dropped.")})
}

// giveUp sends an event to its function's on-failure destination.
func (l *Lambda) giveUp(e event, condition string, attempts int, cause error) {
	l.c.mu.Lock()
	defer l.c.unlock()
	now := time.Now()
	if attempts < 3 {
		l.drop(e, condition)
	}
	record := object{
		"version": "1.0", "timestamp": now.UTC().Format("2006-01-02T15:04:05.000Z"), "requestPayload": json.RawMessage(e.payload),
		"requestContext": object{"requestId": e.id, "functionArn": l.ARN(e.function.Name) + ":$LATEST", "condition": condition, "approximateInvokeCount": attempts},
	}
	if cause != nil {
		record["responseContext"] = object{"statusCode": 200, "executedVersion": "$LATEST", "functionError": "Unhandled"}
		record["responsePayload"] = object{"errorMessage": cause.Error()}
	}
	payload, err := json.Marshal(record)
	if to, _ := l.find(e.function.OnFailure); err == nil && to != nil && to != e.function {
		_ = l.enqueue(to.Name, payload, 0) // it was just found
	}
}
