package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/policylatch/policylatch/internal/aws/refusal"
	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/cli/installs"
	"github.com/policylatch/policylatch/internal/cli/inventory"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/engine/coverage"
	"github.com/policylatch/policylatch/internal/engine/provider"
	"github.com/policylatch/policylatch/internal/parallel"
)

// examination is one run over one install.
type examination struct {
	regions installs.Regions
	// cfg makes one try of a call, and retrying repeats it.
	cfg, retrying aws.Config
	install       installs.Install
	limits        attach.Limits
	// provider has the install's clients, and none of its limits, which may not be valid.
	provider  *provider.Provider
	limitsErr error

	// Several checks share these reads.
	othersRead   parallel.Once[otherRegions]
	instanceRead parallel.Once[inventory.Instance]
	tableRead    parallel.Once[stored]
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
		{"schedule", (*examination).checkSchedule},
	}
	assignmentChecks = []check{
		{"organization", (*examination).checkOrganization},
		{"identity-store", (*examination).checkIdentityStore},
	}
	identityCenterChecks = []check{
		{"identity-center-region", (*examination).checkPrimaryRegion},
		{"identity-center-key", (*examination).checkKey},
		{"identity-center-admin", (*examination).checkAdministrator},
	}
)

// Examine makes every check side by side.
func Examine(ctx context.Context, cfg aws.Config, install installs.Install, regions installs.Regions) (*Report, coverage.Gaps) {
	e := &examination{regions: regions, cfg: cfg, retrying: retry.Configure(cfg), install: install}
	settings := map[string]string{"POLICYLATCH_TABLE": install.TableARN, "POLICYLATCH_IDENTITY_CENTER_REGION": install.IdentityCenterRegion()}
	e.provider, _ = provider.New(cfg, func(name string) string { return settings[name] }) // It fails only without a table.
	e.limits, e.limitsErr = attach.ReadLimits(install.Getenv)

	all := checks
	if install.IdentityCenterRegion() != "" {
		all = slices.Concat(checks, identityCenterChecks)
	}
	if install.IdentityCenterRegion() != "" && len(e.limits.Assignments) > 0 {
		all = slices.Concat(all, assignmentChecks)
	}
	results, gaps := make([][]Result, len(all)), make([]coverage.Gaps, len(all))
	var running sync.WaitGroup
	for i, c := range all {
		running.Go(func() { results[i], gaps[i] = e.make(ctx, c) })
	}
	running.Wait()

	report := e.describe()
	report.Checks = slices.Concat(results...)
	return report, append(slices.Concat(gaps...), e.others(ctx).gaps...)
}

func (e *examination) make(ctx context.Context, c check) (results []Result, gaps coverage.Gaps) {
	results, err := c.run(e, ctx)
	if err != nil {
		notMade := Result{Status: NotMade, Message: refusal.Plain(err)}
		if _, reported := errors.AsType[impossible](err); !reported {
			gaps, notMade.brief = coverage.Unread(err, "%s", c.name), "See below."
		}
		results = append(results, notMade)
	}
	for i := range results {
		results[i].Check = c.name
	}
	return results, gaps
}

// impossible says why a check cannot be made, when the cause is reported elsewhere.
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
