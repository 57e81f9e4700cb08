package targets

import "github.com/policylatch/policylatch/internal/core/attach"

// Page fetches the policies at a token, which is nil at first, and the next token, if any.
type Page func(token *string) (policies []attach.Policy, next *string, err error)

// Listing is the policies that lists have shown.
type Listing struct {
	Policies []attach.Policy
	// Paged says that it took several pages. Pages of different ages can between
	// them skip a policy that was there all along.
	Paged bool
}

// List reads every page, and twice if there are several.
func List(page Page) (Listing, error) {
	var all Listing
	for readings := 0; readings == 0 || readings == 1 && all.Paged; readings++ {
		for token, more := (*string)(nil), true; more; {
			policies, next, err := page(token)
			if err != nil {
				return Listing{}, err
			}
			for _, policy := range policies {
				if !policy.In(all.Policies) {
					all.Policies = append(all.Policies, policy)
				}
			}
			token, more = next, next != nil && *next != ""
			all.Paged = all.Paged || more
		}
	}
	return all, nil
}
