package owner_test

import (
	"slices"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/core/owner"
)

func TestAParkedEventAlwaysHasTwoMessages(t *testing.T) {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	at := func(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }
	var timers owner.Timers
	for _, c := range []struct {
		what, invocation string
		now, wake        int
		sends            []int
	}{
		{"the first parking", "a", 0, 20, []int{20, 140}},
		{"Lambda's retry of it, which may have sent nothing", "a", 5, 20, []int{20, 140}},
		{"the first message arrives", "b", 20, 40, []int{40}},
		{"a copy of it arrives", "c", 21, 40, nil},
		{"the next is lost, and the backup arrives", "d", 140, 160, []int{160, 280}},
		{"time is running out", "e", 280, 290, []int{290, 300}},
	} {
		var sent []int
		for _, due := range timers.Set(at(c.now), c.invocation, at(c.wake), at(300)) {
			sent = append(sent, int(due.Sub(start).Seconds()))
		}
		if !slices.Equal(sent, c.sends) {
			t.Errorf("%s: messages are sent for %v, want %v", c.what, sent, c.sends)
		}
	}
}

func TestCloudFormationsOwnPropertiesDoNotCount(t *testing.T) {
	among := map[string]any{"ServiceToken": "arn", "ServiceTimeout": "900", "RoleName": "app"}
	onTop := map[string]any{"ServiceToken": "arn", "RoleName": "app"}
	first, second := owner.PropertyDigests(among, nil), owner.PropertyDigests(onTop, "900")
	if first[0] != second[0] || first[0] == owner.PropertyDigests(map[string]any{"RoleName": "other"}, nil)[0] {
		t.Errorf("the digests are %v and %v", first, second)
	}
	// Format 1 stored a digest of the properties as they came.
	for _, stored := range []string{owner.Digest(among), owner.Digest(onTop)} {
		if !slices.Contains(first, stored) || !slices.Contains(second, stored) {
			t.Errorf("%s is not among both %v and %v", stored, first, second)
		}
	}
}
