// Package awssim simulates the parts of AWS that policylatch uses, behind their
// real wire protocols. A Cloud works in memory, under testing/synctest too, and
// as an http.Handler on loopback. Every random choice is a hash of the seed,
// the call and the time, so a run in virtual time repeats exactly.
package awssim

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/policylatch/policylatch/internal/sim/ddbsim"
)

// Options describe the account. The zero value is a well-behaved one.
type Options struct {
	Seed      uint64
	Account   string // default 123456789012
	Partition string // default aws
	Region    string // default us-east-1
	SSORegion string // where the Identity Center instance lives; default Region
	Behaviour Behaviour
}

// Cloud is one simulated account. Under synctest, make it inside the bubble.
type Cloud struct {
	Account, Partition, Region string

	IAM       *IAM
	SSO       *SSO
	Directory *Directory
	Org       *Org
	Stacks    *Stacks
	Bucket    *Bucket
	Lambda    *Lambda
	SQS       *SQS

	DynamoDB *ddbsim.Service

	seed    uint64
	start   time.Time
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu          sync.Mutex // guards every service's state; release it with unlock
	behaviour   Behaviour
	intercept   func(Call) Fault
	observers   []func(Change)
	news        []func() // for observers, once the mutex is free
	counts      map[[3]string]int
	fullAt      map[string]time.Time // by token bucket
	calls       []Call
	refused     []string
	openRegions []string // nil if all are
	serial      int
	access      *accessPolicy
	handlers    map[string]func(Request) (object, error)
	states      map[reflect.Type]any
}

// New makes an account that holds only AWS managed policies and an empty
// Identity Center instance. Call Close when done.
func New(o Options) *Cloud {
	c := &Cloud{
		Account: cmp.Or(o.Account, "123456789012"), Partition: cmp.Or(o.Partition, "aws"),
		Region: cmp.Or(o.Region, "us-east-1"), seed: o.Seed, start: time.Now(), behaviour: o.Behaviour,
		handlers: map[string]func(Request) (object, error){}, states: map[reflect.Type]any{},
		counts: map[[3]string]int{}, fullAt: map[string]time.Time{},
	}
	c.ctx, c.stop = context.WithCancel(context.Background())
	c.IAM = newIAM(c)
	c.DynamoDB = ddbsim.New()
	c.SSO, c.Directory, c.Org = newSSO(c, cmp.Or(o.SSORegion, c.Region)), newDirectory(c), newOrg(c)
	c.Org.ensure(c.Account)
	c.Org.ensure(c.SSO.owner())
	c.Stacks = &Stacks{c: c, events: map[string][]StackEvent{}}
	c.SQS = &SQS{c: c, queues: map[string]*queue{}}
	c.Bucket = &Bucket{c: c, slots: map[string]*slot{}}
	c.Lambda = &Lambda{c: c, functions: map[string]*function{}, idle: make(chan struct{})}
	return c
}

// Close kills every invocation, drops waiting events and waits for all of it to end.
func (c *Cloud) Close() {
	c.mu.Lock()
	c.stop()
	c.unlock()
	c.running.Wait()
}

// Change is a true change of an attachment or a boundary.
type Change struct {
	Time     time.Time
	Kind     Kind
	Target   string // a principal's name or a permission set's ARN
	Policy   string // an ARN, or a customer managed reference as path and name
	Boundary bool
	Inline   bool // Policy is the name of an inline policy
	Added    bool
	Caller   string
}

// Observe adds a hook that is called after each Change. It may call the Cloud.
func (c *Cloud) Observe(f func(Change)) {
	c.mu.Lock()
	defer c.unlock()
	c.observers = append(c.observers, f)
}

func (c *Cloud) changed(change Change) {
	change.Time = time.Now()
	notify(c, c.observers, change)
}

// notify queues a change for observers. The mutex is held.
func notify[T any](c *Cloud, observers []func(T), change T) {
	for _, observe := range observers {
		c.news = append(c.news, func() { observe(change) })
	}
}

// unlock tells observers only once the mutex is free, so that they can read state.
func (c *Cloud) unlock() {
	news := c.news
	c.news = nil
	c.mu.Unlock()
	for _, tell := range news {
		tell()
	}
}

// Call is one request to a service.
type Call struct {
	Time      time.Time // when it was sent
	Caller    string    // the name given to Config, or "function/request id#attempt"
	Function  string    // the calling function, if any
	Service   string    // as it signs: iam, sso, dynamodb, cloudformation, lambda, sqs, s3 and so on
	Operation string
	Resource  string
	Outcome   string // "ok", an error code or a fault; empty in the Intercept hook
}

func (c Call) String() string {
	return fmt.Sprintf("%s %s %s:%s %s: %s", c.Time.UTC().Format("15:04:05.000"), c.Caller, c.Service, c.Operation, c.Resource, c.Outcome)
}

// Calls returns every finished call, in the order of their outcomes.
func (c *Cloud) Calls() []Call {
	c.mu.Lock()
	defer c.unlock()
	return slices.Clone(c.calls)
}

// Count returns how many calls have finished with a service, operation and outcome. An empty one matches any.
func (c *Cloud) Count(service, operation, outcome string) (n int) {
	c.mu.Lock()
	defer c.unlock()
	for key, count := range c.counts {
		if key == [3]string{cmp.Or(service, key[0]), cmp.Or(operation, key[1]), cmp.Or(outcome, key[2])} {
			n += count
		}
	}
	return n
}

// Throttled returns how many calls to a service, or to any, were throttled.
func (c *Cloud) Throttled(service string) int {
	return c.Count(service, "", "Throttling") + c.Count(service, "", "ThrottlingException") + c.Count(service, "", "TooManyRequestsException")
}

// Refused returns the URLs outside the simulator that a client tried to reach.
func (c *Cloud) Refused() []string {
	c.mu.Lock()
	defer c.unlock()
	return slices.Clone(c.refused)
}

// Error is an AWS error, as the Go API returns it.
type Error struct {
	Code, Message string
	Reason        string // Identity Center gives one when its KMS key is the cause
	ResourceType  string // what the identity store did not find
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

func fail(code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Draw returns a repeatable random number for a call and a purpose. Intercept
// hooks use it in place of a shared generator.
func (c *Cloud) Draw(call Call, purpose string) uint64 {
	return mix(mix(hash(call.Caller, call.Operation, call.Resource, purpose)^mix(c.seed)) + uint64(call.Time.Sub(c.start)))
}

func hash(parts ...string) uint64 {
	h := fnv.New64a()
	for _, part := range parts {
		_, _ = h.Write(append([]byte(part), 0))
	}
	return h.Sum64()
}

// Chance is true for the given share of calls, repeatably.
func (c *Cloud) Chance(call Call, purpose string, share float64) bool {
	return share > 0 && float64(c.Draw(call, purpose)>>11)/(1<<53) < share
}

func (c *Cloud) upTo(call Call, purpose string, limit time.Duration) time.Duration {
	if limit <= 0 {
		return 0
	}
	return time.Duration(c.Draw(call, purpose) % uint64(limit))
}

// mix is the SplitMix64 finaliser.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func (c *Cloud) nextID() uint64 {
	c.serial++
	return mix(mix(c.seed) + uint64(c.serial))
}

func (c *Cloud) nextUUID() string { return uuid(c.nextID(), c.nextID()) }

// sleep reports whether all of d passed before ctx ended or the Cloud closed.
func (c *Cloud) sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		timer := time.NewTimer(d)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-ctx.Done():
		case <-c.ctx.Done():
		}
	}
	return ctx.Err() == nil && c.ctx.Err() == nil
}

// spawn runs f in a goroutine that Close waits for. The mutex is held.
func (c *Cloud) spawn(f func()) bool {
	if c.ctx.Err() != nil {
		return false
	}
	c.running.Go(f)
	return true
}
