// Package cost measures the calls, table bytes and time that deploys take on
// the simulator, and holds them to the targets in docs/development/benchmark.md. Its tests
// run the rows in virtual time; test/bench runs them on the built binary.
package cost

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/policylatch/policylatch/handler"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

// The simulated AWS.
const (
	CallTime      = 20 * time.Millisecond
	ProvisionTime = 3 * time.Second
	// callsPerSecond is the simulator's limit for Identity Center.
	callsPerSecond = 20
)

// Environment is the function's settings besides its table and its queue.
var Environment = map[string]string{"POLICYLATCH_ALLOWED_ASSIGNMENTS": "*", "POLICYLATCH_RECONCILE_SCHEDULE": "rate(5 minutes)"}

// Lab says how rows are run. The zero value runs the handler in this process.
type Lab struct {
	Seed uint64
	// Concurrency is Lambda's limit, if there is one.
	Concurrency int
	// Shrink divides the sizes in the rows about growth. From 10 up, it also
	// leaves out the 250 resources on permission sets.
	Shrink int
	// Repeats is how many runs a short row takes its median from. The default is one.
	Repeats int
	// NewHost, if set, supplies what runs the function in each new account.
	NewHost func(*awssim.Cloud) (Host, error)
	// Terraform, if set, attaches the same work in a new account, or detaches what it last attached.
	Terraform func(rig *Rig, work Work, attach bool) (Run, error)
}

// Host runs the function outside this process.
type Host interface {
	// Handler has the shape of world.Options.NewHandler.
	Handler(config aws.Config, getenv func(string) string, logs io.Writer) awssim.Handler
	// PeakMemory is the most that any one process has held, in bytes.
	PeakMemory() int
	Close()
}

// Rig is one simulated account, with the delays above.
type Rig struct {
	*world.World
	host  Host
	locks lockWatch
}

// Open makes an account. Call Close when done.
func (l Lab) Open() (*Rig, error) {
	r := &Rig{}
	r.World = world.New(world.Options{
		Seed: l.Seed, Concurrency: l.Concurrency, NewHandler: r.newHandler, Queue: true, Environment: Environment,
		Cloud: awssim.Options{Behaviour: awssim.Behaviour{
			// The simulator's own latency varies by half, so here it only keeps calls out of one instant.
			Latency: 4 * time.Microsecond, ProvisionTime: ProvisionTime, SSORateLimit: true, SSOConflicts: true,
			OrgRateLimit: true, DirectoryRateLimit: true,
		}},
	})
	r.Cloud.Intercept(func(awssim.Call) awssim.Fault {
		time.Sleep(CallTime)
		return awssim.Fault{}
	})
	if l.NewHost != nil {
		host, err := l.NewHost(r.Cloud)
		if err != nil {
			r.Close()
			return nil, err
		}
		r.host = host
	}
	return r, nil
}

func (l Lab) size(full int) int { return full / max(l.Shrink, 1) }

func (r *Rig) newHandler(config aws.Config, getenv func(string) string, logs io.Writer) awssim.Handler {
	config.HTTPClient = r.locks.client(config.HTTPClient)
	if r.host != nil {
		return r.host.Handler(config, getenv, logs)
	}
	return handler.New(config, getenv, logs)
}

// Close ends every invocation and process.
func (r *Rig) Close() {
	r.World.Close()
	if r.host != nil {
		r.host.Close()
	}
}

// Attach deploys the work's stack.
func (r *Rig) Attach(work Work) (Run, error) {
	var options stacksim.Options
	for i, resource := range work.Resources {
		if resource.Delay > 0 {
			options.Faults = append(options.Faults, stacksim.Fault{LogicalID: logicalID(i), Delay: resource.Delay})
		}
	}
	return r.operate(work, true, func() (stacksim.Result, error) { return r.Deploy(work.Stack, work.template(), nil, options) })
}

// Detach deletes the work's stack.
func (r *Rig) Detach(work Work) (Run, error) {
	return r.operate(work, false, func() (stacksim.Result, error) { return r.Delete(work.Stack) })
}

// operate times a stack operation from its first event to its last answer.
func (r *Rig) operate(work Work, attached bool, operation func() (stacksim.Result, error)) (Run, error) {
	var result stacksim.Result
	run, err := r.Measure(work, attached, func() (err error) {
		if result, err = operation(); err == nil && !result.OK() {
			err = fmt.Errorf("stack %s is %s: %s", work.Stack, result.Status, result.Reason)
		}
		return err
	})
	if err != nil {
		return run, err
	}
	run.Began, run.Ended = result.Exchanges[0].Sent, time.Time{}
	for _, x := range result.Exchanges {
		answer, err := x.Wait(time.Second)
		if err != nil {
			return run, err
		}
		if answer.Status != "SUCCESS" {
			return run, fmt.Errorf("%s of %s failed: %s", x.RequestType, x.LogicalID, answer.Reason)
		}
		run.SlowestEvent = max(run.SlowestEvent, answer.Time.Sub(x.Sent))
		if x.Sent.Before(run.Began) {
			run.Began = x.Sent
		}
		if answer.Time.After(run.Ended) {
			run.Ended = answer.Time
		}
	}
	return run, nil
}

// Measure records what do costs, from its first AWS call to its last, and checks
// that it left the work attached, or detached.
func (r *Rig) Measure(work Work, attached bool, do func() error) (Run, error) {
	calls, invocations := len(r.Cloud.Calls()), len(r.Cloud.Lambda.Invocations())
	table, logs := r.Cloud.DynamoDB.Stats(), len(r.Logs())
	r.locks.take()
	if err := do(); err != nil {
		return Run{}, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Hour)
	defer cancel()
	if err := r.Settle(ctx); err != nil {
		return Run{}, fmt.Errorf("invocations are still running: %w", err)
	}
	after := r.Cloud.DynamoDB.Stats()
	run := Run{
		Calls: r.Cloud.Calls()[calls:], Invocations: r.Cloud.Lambda.Invocations()[invocations:],
		BytesRead: after.BytesRead - table.BytesRead, BytesWritten: after.BytesWritten - table.BytesWritten,
		LogBytes: len(r.Logs()) - logs, lock: r.locks.take(),
	}
	if len(run.Calls) == 0 {
		return run, fmt.Errorf("no call was made for %s", work.Stack)
	}
	slices.SortStableFunc(run.Calls, func(a, b awssim.Call) int { return a.Time.Compare(b.Time) })
	run.Began, run.Ended = run.Calls[0].Time, run.Calls[len(run.Calls)-1].Time.Add(CallTime)
	if r.host != nil {
		run.PeakMemory = r.host.PeakMemory()
	}
	return run, r.check(work, attached)
}
