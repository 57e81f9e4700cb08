package doctor

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/policylatch/policylatch/internal/cli/installs"
	"github.com/policylatch/policylatch/internal/cli/terminal"
)

// defaultTable is the name that an install gives a table of its own.
const defaultTable = "policylatch"

// otherRegions are those to look in besides the install's own.
func (e *examination) otherRegions(ctx context.Context) ([]string, error) {
	regions := slices.Clone(e.Regions)
	if len(regions) == 0 {
		var err error
		if regions, err = installs.Regions(ctx, e.cfg); err != nil {
			return nil, consequence{"The regions could not be listed; name them with --regions.", err}
		}
	}
	regions = slices.Compact(slices.Sorted(slices.Values(append(regions, regionOf(e.install.TableARN)))))
	return slices.DeleteFunc(regions, func(region string) bool { return region == e.install.Region }), nil
}

// unread gathers the regions that could not be read into one error.
type unread struct {
	regions []string
	// cause is the first error that is not a denial, or else the first denial.
	cause error
}

func (u *unread) add(e *examination, region string, err error) {
	u.regions = append(u.regions, region)
	if u.cause == nil || e.denied(u.cause) && !e.denied(err) {
		u.cause = err
	}
}

func (u *unread) err() error {
	if u.cause == nil {
		return nil
	}
	return consequence{strings.Join(u.regions, ", ") + " could not be read; --regions can leave out those that you do not use.", u.cause}
}

// scope says how many regions a check that passed has looked in.
func (e *examination) scope(others int) string {
	if len(e.Regions) > 0 {
		return terminal.Count(others+1, "region") + " searched, as --regions says"
	}
	return terminal.Count(others+1, "region") + " searched"
}

func (e *examination) checkRegions(context.Context) (results []Result, _ error) {
	others, err := e.others()
	if err != nil {
		return nil, err
	}
	var failed unread
	var agreeing []string
	for _, other := range others {
		if other.Err != nil {
			failed.add(e, other.Region, other.Err)
		}
		// An install with another table is the finding of checkOneTable.
		if other.Install == nil || other.Install.TableARN != e.install.TableARN {
			continue
		}
		if differences := e.differences(*other.Install); len(differences) > 0 {
			results = append(results, finding("The function in %s shares the table, and differs in %s. Each function serves the other's requests under its own settings.",
				other.Region, strings.Join(differences, ", ")).fix("Deploy the same release with the same parameters in %s and %s.", e.install.Region, other.Region))
		} else {
			agreeing = append(agreeing, other.Region)
		}
	}
	switch {
	case failed.cause != nil:
		return results, failed.err()
	case len(agreeing) == 0:
		return orOK(results, "No other region shares the table (%s).", e.scope(len(others))), nil
	}
	return orOK(results, "The table is shared with %s, with the same version, format and lists (%s).", strings.Join(agreeing, ", "), e.scope(len(others))), nil
}

// checkOneTable looks for a function that uses another table, and for a table of
// the usual name that none uses. A second table under another name shows only through its function.
func (e *examination) checkOneTable(ctx context.Context) (results []Result, _ error) {
	others, err := e.others()
	if err != nil {
		return nil, err
	}
	var failed unread
	used := []string{e.install.TableARN}
	for _, other := range others {
		if other.Install != nil && other.Install.TableARN != e.install.TableARN {
			used = append(used, other.Install.TableARN)
			results = append(results, finding("The function in %s uses another table, %s. Each install may detach what the other claims.", other.Region, other.Install.TableARN).
				fix("Deploy it with ExistingTable=%s, and run policylatch repair to rebuild its stacks' claims.", e.install.TableARN))
		}
	}

	regions := []string{e.install.Region}
	for _, other := range others {
		regions = append(regions, other.Region)
	}
	errs := make([]error, len(regions))
	var reads sync.WaitGroup
	for i, region := range regions {
		reads.Go(func() { _, errs[i] = e.describeTable(ctx, e.install.TableIn(region, defaultTable)) })
	}
	reads.Wait()
	for i, region := range regions {
		if i > 0 && (errs[i] == nil || noTable(errs[i])) {
			errs[i] = cmp.Or(others[i-1].Err, errs[i])
		}
		switch table := e.install.TableIn(region, defaultTable); {
		case noTable(errs[i]):
		case errs[i] != nil:
			failed.add(e, region, errs[i])
		case !slices.Contains(used, table):
			results = append(results, finding("There is a second table, %s, that no function uses. It may hold claims that this install does not know.", table).
				fix("Run policylatch drift, which finds resources whose claims are missing. When it is clean, delete the second table."))
		}
	}
	if failed.cause != nil {
		return results, failed.err()
	}
	return orOK(results, "The account has no other table (%s).", e.scope(len(others))), nil
}
