// Package doctor shows what is installed and checks its settings. It only reads,
// and it never reports as fine what it could not read.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/cli/installs"
	"github.com/policylatch/policylatch/internal/core/attach"
)

// Options steer an examination.
type Options struct {
	// Regions are where to look for other installs and tables. Empty means every enabled region.
	Regions []string
	// Denial, if set, finds in an error a denial that the configuration's middleware has reworded, or gives nil.
	Denial func(error) error
}

// examination is one run over one install.
type examination struct {
	Options
	// cfg makes one try of a call, and retrying repeats it.
	cfg, retrying aws.Config
	install       installs.Install
	limits        attach.Limits
	limitsErr     error

	// Several checks share these reads.
	others    func() ([]installs.Lookup, error)
	onFailure func() (installs.Install, error)
	instance  func() (instance, error)
	claims    func() ([]claim, error)
}

// check gives its results, and an error if it could not be made, or not all of it.
type check struct {
	name string
	run  func(*examination, context.Context) ([]Result, error)
}

var (
	checks = []check{
		{"version", (*examination).checkVersion},
		{"allow-lists", (*examination).checkAllowLists},
		{"regions", (*examination).checkRegions},
		{"one-table", (*examination).checkOneTable},
		{"table", (*examination).checkTable},
		{"table-ttl", (*examination).checkTTL},
		{"table-recovery", (*examination).checkRecovery},
		{"on-failure", (*examination).checkOnFailure},
		{"concurrency", (*examination).checkConcurrency},
		{"recursive-loop", (*examination).checkRecursiveLoop},
		{"queue", (*examination).checkQueue},
		{"claims", (*examination).checkClaims},
	}
	identityCenterChecks = []check{
		{"identity-center-region", (*examination).checkPrimaryRegion},
		{"identity-center-key", (*examination).checkKey},
		{"identity-center-admin", (*examination).checkAdministrator},
	}
)

// Examine makes every check side by side. The report is whole even with an error,
// which says that a check was not made for another reason than a denial.
func Examine(ctx context.Context, cfg aws.Config, install installs.Install, options Options) (*Report, error) {
	e := &examination{Options: options, cfg: cfg, retrying: retry.Configure(cfg), install: install}
	e.limits, e.limitsErr = attach.ReadLimits(install.Getenv)
	e.others = shared(func() ([]installs.Lookup, error) {
		regions, err := e.otherRegions(ctx)
		return installs.In(ctx, cfg, regions), err
	})
	e.onFailure = shared(func() (installs.Install, error) {
		return installs.ReadFunction(ctx, cfg, install.Region, installs.OnFailureFunction)
	})
	e.instance = shared(func() (instance, error) { return e.findInstance(ctx) })
	e.claims = shared(func() ([]claim, error) { return e.readClaims(ctx) })

	all := checks
	if install.IdentityCenterRegion() != "" {
		all = slices.Concat(checks, identityCenterChecks)
	}
	results, errs := make([][]Result, len(all)), make([]error, len(all))
	var running sync.WaitGroup
	for i, c := range all {
		running.Go(func() { results[i], errs[i] = e.make(ctx, c) })
	}
	running.Wait()

	report := e.describe()
	report.Checks = slices.Concat(results...)
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return report, fmt.Errorf("the check %s could not be made: %s", all[i].name, e.explain(errs[i]))
	}
	return report, nil
}

// shared makes a read once, for the first that needs it. Unlike sync.OnceValues it
// has the others wait on a channel, which lets virtual time pass in a test.
func shared[T any](read func() (T, error)) func() (T, error) {
	var (
		begun atomic.Bool
		done  = make(chan struct{})
		value T
		err   error
	)
	return func() (T, error) {
		if !begun.Swap(true) {
			value, err = read()
			close(done)
		}
		<-done
		return value, err
	}
}

func (e *examination) make(ctx context.Context, c check) ([]Result, error) {
	results, err := c.run(e, ctx)
	if err != nil {
		results = append(results, Result{Status: NotMade, Message: e.explain(err)})
		if _, because := errors.AsType[impossible](err); because || e.denied(err) {
			err = nil
		}
	}
	for i := range results {
		results[i].Check = c.name
	}
	return results, err
}

func (e *examination) denied(err error) bool {
	return retry.Denied(err) || e.Denial != nil && e.Denial(err) != nil
}

// explain says why a check was not made, in AWS's words where it has some.
func (e *examination) explain(err error) string {
	if wrapped, ok := errors.AsType[consequence](err); ok {
		return wrapped.text + " " + e.explain(wrapped.cause)
	}
	if e.Denial != nil && e.Denial(err) != nil {
		return e.Denial(err).Error()
	}
	return retry.Message(err)
}

// consequence is a failed call, with a sentence on what it means for the check.
type consequence struct {
	text  string
	cause error
}

func (c consequence) Error() string { return c.text + " " + c.cause.Error() }
func (c consequence) Unwrap() error { return c.cause }

// impossible says why a check cannot be made, when another check reports the cause as its finding.
type impossible string

func (i impossible) Error() string { return string(i) }

func ok(format string, args ...any) Result {
	return Result{Status: OK, Message: fmt.Sprintf(format, args...)}
}

func note(format string, args ...any) Result {
	return Result{Status: Note, Message: fmt.Sprintf(format, args...)}
}

func finding(format string, args ...any) Result {
	return Result{Status: Finding, Message: fmt.Sprintf(format, args...)}
}

func (r Result) fix(format string, args ...any) Result {
	r.Fix = fmt.Sprintf(format, args...)
	return r
}

// orOK is the results, or the one that says all is well if there are none.
func orOK(results []Result, format string, args ...any) []Result {
	if len(results) == 0 {
		return []Result{ok(format, args...)}
	}
	return results
}

// restore is the fix for a setting that the template has and the install lacks.
func (e *examination) restore(byHand string) string {
	if e.install.Version == installs.FirstVersion {
		return "Deploy this release of policylatch."
	}
	// CloudFormation passes over a resource whose template has not changed, so a deploy would not mend it.
	return byHand + " --region " + e.install.Region
}
