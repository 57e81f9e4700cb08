package guard

import (
	"math/rand/v2"
	"testing"
)

// Each random guard is built beside its truth table, with one bit for each case.
func TestGuardsAgreeWithTruthTables(t *testing.T) {
	space := NewSpace()
	stage, _ := space.Variable("Stage")
	name, _ := space.Variable("Name")
	stage.Values, stage.Usual = []string{"dev", "test", "prod"}, "dev"
	var cases []Case
	for _, s := range stage.Values {
		for _, n := range []string{"a", "b", Other} {
			cases = append(cases, Case{stage: s, name: n})
		}
	}
	guards, tables := []*Guard{stage.Is("dev"), stage.Is("prod"), name.Is("a"), name.Is("b")}, []int{0o007, 0o700, 0o111, 0o222}
	byTable, random := map[int]*Guard{0: Never, 0o777: Always}, rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		i, j, operator := random.IntN(len(guards)), random.IntN(len(guards)), random.IntN(4)
		g := []*Guard{guards[i].And(guards[j]), guards[i].Or(guards[j]), guards[i].Without(guards[j]), Always.Without(guards[i])}[operator]
		table := []int{tables[i] & tables[j], tables[i] | tables[j], tables[i] &^ tables[j], 0o777 &^ tables[i]}[operator]
		for bit, c := range cases {
			if g.Holds(c) != (table>>bit&1 == 1) {
				t.Fatalf("%q is wrong in case %d", g, bit)
			}
		}
		if g != Never && !g.Holds(g.Example()) {
			t.Fatalf("%q does not hold in its example", g)
		}
		if byTable[table] == nil {
			byTable[table], guards, tables = g, append(guards, g), append(tables, table)
		} else if byTable[table] != g {
			t.Fatalf("%q and %q are two guards for the same cases", g, byTable[table])
		}
	}
}

func TestWords(t *testing.T) {
	space := NewSpace()
	a, _ := space.Variable("A")
	b, _ := space.Variable("B")
	for want, g := range map[string]*Guard{
		"":                        Always,
		"A is x or y":             a.Is("x").Or(a.Is("y")),
		"A is x; or B is empty":   a.Is("x").Or(b.Is("")),
		"A is x and B is not y":   a.Is("x").Without(b.Is("y")),
		"A is x or not given":     a.Is("x").Or(a.Is(NotGiven)),
		"A is given and is not x": Always.Without(a.Is("x").Or(a.Is(NotGiven))),
	} {
		if g.String() != want {
			t.Errorf("got %q, want %q", g, want)
		}
	}
}
