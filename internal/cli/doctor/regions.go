package doctor

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/installs"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/engine/coverage"
)

// defaultTable is the name that an install gives a table of its own.
const defaultTable = "policylatch"

// otherRegions is what a walk of the account's regions found.
type otherRegions struct {
	installs []installs.Install
	// tables are the ARNs of those that have the usual name, in this region too.
	tables []string
	gaps   coverage.Gaps
	// searched counts the regions that answered.
	searched int
}

func (e *examination) others(ctx context.Context) otherRegions {
	found, _ := e.othersRead.Do(func() (otherRegions, error) { return e.readOtherRegions(ctx), nil })
	return found
}

func (e *examination) readOtherRegions(ctx context.Context) (found otherRegions) {
	table, _ := e.table(ctx) // If it cannot be read, the check of the claims says so.
	needed := append(table.Regions(), e.install.Region, regionOf(e.install.TableARN))
	regions, gaps := e.regions.List(ctx, e.cfg, needed...)
	found.installs, found.gaps = installs.In(ctx, e.cfg, regions, needed...)
	tables, errs := installs.Each(regions, func(region string) (string, error) {
		table := e.install.TableIn(region, defaultTable)
		_, err := e.describeTable(ctx, table)
		return table, err
	})
	maps.DeleteFunc(errs, func(_ string, err error) bool { return noTable(err) })
	found.tables, found.searched = tables, len(regions)-len(errs)
	found.gaps = slices.Concat(gaps, found.gaps, installs.Unreached("whether there is a table", errs, needed...))
	return found
}

// conclude ends a check of the other regions.
func (o otherRegions) conclude(results []Result, fine string) ([]Result, error) {
	if o.gaps.Partial() {
		return results, impossible("Not every region could be read; --regions can leave out those that you do not use.")
	}
	return orOK(results, "%s (%s searched).", fine, terminal.Count(o.searched, "region")), nil
}

func (e *examination) checkRegions(ctx context.Context) (results []Result, _ error) {
	others := e.others(ctx)
	var agreeing []string
	for _, other := range others.installs {
		switch differences := e.differences(other); {
		case other.TableARN != e.install.TableARN: // That is the finding of checkOneTable.
		case len(differences) > 0:
			results = append(results, finding("The function in %s shares the table, and differs in %s. Each function serves the other's requests under its own settings.",
				other.Region, strings.Join(differences, ", ")).fix("Deploy the same release with the same parameters in %s and %s.", e.install.Region, other.Region))
		default:
			agreeing = append(agreeing, other.Region)
		}
	}
	if len(agreeing) == 0 {
		return others.conclude(results, "No other region shares the table")
	}
	return others.conclude(results, "The table is shared with "+strings.Join(agreeing, ", ")+", with the same version, format and lists")
}

// checkOneTable looks for a function that uses another table, and for a table of
// the usual name that none uses. A second table under another name shows only through its function.
func (e *examination) checkOneTable(ctx context.Context) (results []Result, _ error) {
	others := e.others(ctx)
	used := []string{e.install.TableARN}
	for _, other := range others.installs {
		if other.TableARN != e.install.TableARN {
			used = append(used, other.TableARN)
			results = append(results, finding("The function in %s uses another table, %s. Each install may detach what the other claims.", other.Region, other.TableARN).
				fix("Deploy it with ExistingTable=%s, and run policylatch repair to rebuild its stacks' claims.", e.install.TableARN))
		}
	}
	for _, table := range others.tables {
		// A function that could not be read may be the one that uses it.
		if !slices.Contains(used, table) && !others.gaps.Partial() {
			results = append(results, finding("There is a second table, %s, that no function uses. It may hold claims that this install does not know.", table).
				fix("Run policylatch drift, which finds resources whose claims are missing. When it is clean, delete the second table."))
		}
	}
	return others.conclude(results, "The account has no other table")
}
