package cost

import "testing"

func TestItemsAreBilledInWholeUnitsAndDoubleInTransactions(t *testing.T) {
	for _, c := range []struct {
		plain, transactions, bytes int
		want                       float64
	}{
		{0, 0, 0, 0},
		{1, 0, 0, 1},
		{2, 0, 2048, 2},
		{2, 0, 2049, 4},
		{5, 1, 6400, 9},
	} {
		if got := units(c.plain, c.transactions, c.bytes, 1024); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
