package targets

import (
	"slices"
	"testing"

	"github.com/policylatch/policylatch/internal/core/attach"
)

func TestList(t *testing.T) {
	type page struct {
		policies []attach.Policy
		next     string
	}
	for name, c := range map[string]struct {
		pages []page
		want  []attach.Policy
	}{
		"one page is read once": {[]page{{[]attach.Policy{"P"}, ""}}, []attach.Policy{"P"}},
		"an older second page skips a policy": {
			[]page{{[]attach.Policy{"New"}, "1"}, {nil, ""}, {[]attach.Policy{"New"}, "1"}, {[]attach.Policy{"Old"}, ""}},
			[]attach.Policy{"New", "Old"},
		},
	} {
		got, err := List(func(*string) ([]attach.Policy, *string, error) {
			next := c.pages[0]
			c.pages = c.pages[1:]
			return next.policies, &next.next, nil
		})
		if err != nil || !slices.Equal(got.Policies, c.want) || len(c.pages) > 0 {
			t.Errorf("%s: got %v, %v, with %d pages unread", name, got, err, len(c.pages))
		}
	}
}
