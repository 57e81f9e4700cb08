//go:build e2e

package e2e

import (
	"strings"
	"testing"
)

func TestLockOnMotoAndDynalite(t *testing.T) {
	urls := []string{startMoto(t).url, startDynalite(t).url}
	out := run(t, []string{"POLICYLATCH_TEST_DYNAMODB=" + strings.Join(urls, ",")},
		"go", "test", "-count=1", "-v", "-run", "TestContract", "./lockddb")
	for _, url := range urls {
		tests := strings.Count(out, url)
		if t.Logf("%d tests ran against %s", tests, url); tests == 0 {
			t.Errorf("lockddb's tests did not use %s:\n%s", url, out)
		}
	}
}
