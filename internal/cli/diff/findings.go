package diff

import (
	"cmp"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/cli/offline/inspect"
)

// withRefusals adds to a deploy's failures the errors that it did not get far enough to meet.
// Where the inspection has errors for a resource that failed, they replace the one reason that it gave.
func (c *comparison) withRefusals(failed []remark) (all []remark) {
	explained := map[[2]string]bool{}
	for _, s := range c.after {
		for _, f := range c.findings[s] {
			r := c.remarkOn(s, "refusal", f)
			fails := slices.ContainsFunc(failed, func(other remark) bool { return other.Stack == r.Stack && other.Resource == r.Resource })
			if f.Severity == inspect.Error && (fails || slices.Contains(c.changed, s)) {
				all, explained[[2]string{r.Stack, r.Resource}] = append(all, r), true
			}
		}
	}
	failed = slices.DeleteFunc(slices.Clone(failed), func(r remark) bool { return explained[[2]string{r.Stack, r.Resource}] })
	slices.SortStableFunc(failed, func(a, b remark) int { return cmp.Compare(a.Resource, b.Resource) })
	return append(failed, all...)
}

// newWarnings are check's warnings that OLD does not have, and its errors on resources that this deploy leaves alone.
func (c *comparison) newWarnings() (warnings []remark) {
	for _, s := range c.after {
		// A renamed resource has the same warning in other words, so they are also counted by their kind.
		known, spare := map[string]bool{}, map[string]int{}
		for _, f := range c.findings[c.old[s.NameIn(c.env)]] {
			known[f.Text()] = true
			spare[f.Kind]++
		}
		for _, f := range c.findings[s] {
			if known[f.Text()] {
				spare[f.Kind]--
			}
		}
		for _, f := range c.findings[s] {
			switch {
			case f.Severity == inspect.Note || strings.HasPrefix(f.Message, inspect.NotChecked):
			case f.Severity == inspect.Error && f.Resource == "": // The deploy has shown it to be no error with these values.
			case f.Severity == inspect.Error:
				f.Message = "its next update would fail: " + f.Message
				warnings = append(warnings, c.remarkOn(s, "refusal", f))
			case known[f.Text()]:
			case spare[f.Kind] > 0 && len(c.renamed) > 0:
				spare[f.Kind]--
			default:
				warnings = append(warnings, c.remarkOn(s, "check", f))
			}
		}
	}
	return warnings
}
