package retry_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/policylatch/policylatch/internal/aws/iamtarget"
	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/parallel"
	"github.com/policylatch/policylatch/internal/sim/awssim"
)

// account is a simulated IAM with its rate limits on, and roles to work on.
type account struct {
	*awssim.Cloud
	t *testing.T
}

func withRoles(t *testing.T, roles int, story func(account)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		a := account{awssim.New(awssim.Options{}), t}
		defer a.Close()
		for i := range roles {
			if _, err := a.IAM.Create(awssim.Principal{Kind: awssim.Role, Name: role(i).Name}); err != nil {
				t.Fatal(err)
			}
		}
		a.SetBehaviour(func(b *awssim.Behaviour) { b.IAMRateLimit = true })
		story(a)
	})
}

func role(i int) attach.Target { return attach.Target{Kind: attach.Role, Name: fmt.Sprint("role", i)} }

// process is a client that shares nothing with the others.
func (a account) process(name string) (context.Context, iamtarget.Adapter) {
	return retry.WithSeed(a.t.Context(), name), iamtarget.Adapter{Client: iam.NewFromConfig(retry.Configure(a.Config(name)))}
}

func (a account) throttled() (n int) {
	for _, call := range a.Calls() {
		if call.Outcome != "ok" {
			n++
		}
	}
	return n
}

func read(ctx context.Context, adapter iamtarget.Adapter, target attach.Target) error {
	_, err := adapter.Look(ctx, target, targets.Everything)
	return err
}

// create makes a Create's calls: two reads, a write, and a read to verify it.
func create(ctx context.Context, adapter iamtarget.Adapter, target attach.Target) error {
	change := targets.Change{Action: targets.Attach, Policy: "arn:aws:iam::aws:policy/ReadOnlyAccess"}
	if err := read(ctx, adapter, target); err != nil {
		return err
	}
	if err := adapter.Apply(ctx, target, change); err != nil {
		return err
	}
	_, err := adapter.Look(ctx, target, change.Scope())
	return err
}

func TestACrowdOfProcessesBacksOffWithoutWastingTheLimit(t *testing.T) {
	const crowd = 499
	for name, work := range map[string]func(account, int) error{
		"sleeping": func(a account, i int) error {
			ctx, adapter := a.process(fmt.Sprint("process", i))
			return create(ctx, adapter, role(i))
		},
		"starting again in a new process": func(a account, i int) error {
			for count, life := 0, 0; ; life++ {
				ctx, adapter := a.process(fmt.Sprint("process", i, "-", life))
				err := create(retry.WithPriorThrottles(retry.WithWaitLimit(ctx, 5*time.Second), count), adapter, role(i))
				throttled, ok := errors.AsType[*retry.Throttled](err)
				if !ok {
					return err
				}
				count = throttled.Count
				time.Sleep(throttled.After)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			withRoles(t, crowd, func(a account) {
				began := time.Now()
				var all sync.WaitGroup
				for i := range crowd {
					all.Go(func() {
						if err := work(a, i); err != nil {
							t.Error(err)
						}
					})
				}
				all.Wait()
				took, perWrite := time.Since(began), float64(a.throttled())/crowd
				t.Logf("%s, %.1f throttled calls for each write", took.Round(time.Second), perWrite)
				if allowed := crowd * time.Second / awssim.IAMWriteRate; took > allowed*13/10 || perWrite > 10 {
					t.Errorf("want at most 1.3 times %s, and 10 throttled calls for each write", allowed)
				}
			})
		})
	}
}

func TestOneBusyProcessUsesTheWholeLimitAndIsNeverToldToWait(t *testing.T) {
	for name, c := range map[string]struct {
		roles  int
		work   func(context.Context, iamtarget.Adapter, attach.Target) error
		within time.Duration
	}{
		"reading": {1000, read, 72 * time.Second},
		"writing": {300, create, 105 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			withRoles(t, c.roles, func(a account) {
				began := time.Now()
				ctx, adapter := a.process("only")
				ctx = retry.WithWaitLimit(ctx, 5*time.Second)
				_, err := parallel.Each(c.roles, 8, func(i int) error { return c.work(ctx, adapter, role(i)) })
				took := time.Since(began)
				t.Logf("%s, %d throttled calls", took.Round(time.Second), a.throttled())
				if err != nil || took > c.within {
					t.Errorf("want %d roles within %s; %v", c.roles, c.within, err)
				}
			})
		})
	}
}

func getRole(ctx context.Context, adapter iamtarget.Adapter) error {
	_, err := adapter.Client.GetRole(ctx, &iam.GetRoleInput{RoleName: aws.String(role(0).Name)})
	return err
}

func TestAWaitLimitEndsACallInsteadOfSleeping(t *testing.T) {
	withRoles(t, 1, func(a account) {
		a.SetBehaviour(func(b *awssim.Behaviour) { b.Throttle = 1 })
		began := time.Now()
		ctx, adapter := a.process("first")
		err := getRole(retry.WithWaitLimit(ctx, 4*time.Second), adapter)
		throttled, ok := errors.AsType[*retry.Throttled](err)
		if !ok || !retry.WasInterrupted(err) || retry.Code(err) != "" || throttled.Count != 3 {
			t.Fatalf("got %v, %+v", err, throttled)
		}
		if took := time.Since(began); took > 4*time.Second+100*time.Millisecond || took+throttled.After <= 4*time.Second {
			t.Errorf("slept for %s, and was to wait for %s more", took, throttled.After)
		}

		before := len(a.Calls())
		ctx, adapter = a.process("second")
		err = getRole(retry.WithPriorThrottles(retry.WithWaitLimit(ctx, 4*time.Second), throttled.Count), adapter)
		if next, ok := errors.AsType[*retry.Throttled](err); !ok || next.Count != 4 || next.After <= throttled.After || len(a.Calls()) != before+1 {
			t.Errorf("after %+v got %+v, %v, in %d requests", throttled, next, err, len(a.Calls())-before)
		}
	})
}

func TestPriorThrottlesAreForgottenOnceCallsGetThrough(t *testing.T) {
	withRoles(t, 1, func(a account) {
		ctx, adapter := a.process("woken")
		ctx = retry.WithPriorThrottles(retry.WithWaitLimit(ctx, 0), 5)
		for range 7 {
			if err := getRole(ctx, adapter); err != nil {
				t.Fatal(err)
			}
		}
		time.Sleep(time.Minute)
		a.SetBehaviour(func(b *awssim.Behaviour) { b.Throttle = 1 })
		if throttled, ok := errors.AsType[*retry.Throttled](getRole(ctx, adapter)); !ok || throttled.Count != 1 {
			t.Errorf("got %+v, want the backoff's first step", throttled)
		}
	})
}

func TestARunInVirtualTimeRepeats(t *testing.T) {
	run := func() (times []time.Time) {
		withRoles(t, 40, func(a account) {
			ctx, adapter := a.process("only")
			if _, err := parallel.Each(40, 8, func(i int) error { return create(ctx, adapter, role(i)) }); err != nil || a.throttled() == 0 {
				t.Errorf("%d throttled calls; %v", a.throttled(), err)
			}
			for _, call := range a.Calls() {
				times = append(times, call.Time)
			}
		})
		return times
	}
	if first, second := run(), run(); !slices.EqualFunc(first, second, time.Time.Equal) {
		t.Errorf("two runs differ: %d and %d calls", len(first), len(second))
	}
}
