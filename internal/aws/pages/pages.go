// Package pages reads all of a paginated list.
package pages

import "context"

// Paginator is any of the SDK's.
type Paginator[Page, Options any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*Options)) (*Page, error)
}

// All gathers the items of every page. With an error it returns none, so that part of a list is never taken for the whole.
func All[Page, Options, Item any](ctx context.Context, paginator Paginator[Page, Options], items func(*Page) []Item) (all []Item, _ error) {
	for paginator.HasMorePages() {
		page, err := paginator.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, items(page)...)
	}
	return all, nil
}
