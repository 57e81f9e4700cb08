// Package docs tests the manual as a whole. Each page's own commands and
// templates are tested beside the code that they describe.
package docs

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// inEachPage calls check with the groups of each match in the manual.
func inEachPage(t *testing.T, pattern string, check func(page string, groups []string)) {
	pages, _ := filepath.Glob("*.md")
	development, _ := filepath.Glob("development/*.md")
	matches := 0
	for _, page := range slices.Concat(pages, development, []string{"../README.md", "../CHANGELOG.md"}) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(read(t, page), -1) {
			check(page, match[1:])
			matches++
		}
	}
	if matches == 0 {
		t.Errorf("nothing in the manual matches %s", pattern)
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	inEachPage(t, `\]\(([^):#]*)#?([^):]*)\)`, func(page string, link []string) {
		path, anchor := page, link[1]
		if link[0] != "" {
			path = filepath.Join(filepath.Dir(page), link[0])
		}
		if _, err := os.Stat(path); err != nil {
			t.Errorf("%s: %v", page, err)
		} else if anchor != "" && !slices.Contains(anchors(read(t, path)), anchor) {
			t.Errorf("%s: %s has no heading #%s", page, path, anchor)
		}
	})
}

func anchors(page string) (all []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(page, -1) {
		words := regexp.MustCompile(`[^a-z0-9 -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		all = append(all, strings.ReplaceAll(words, " ", "-"))
	}
	return all
}

func TestMakeTargetsExist(t *testing.T) {
	makefile := read(t, "../Makefile")
	inEachPage(t, "(?m)(?:^|`)make ([a-z0-9-]+)", func(page string, target []string) {
		if !strings.Contains(makefile, "\n"+target[0]+":") {
			t.Errorf("%s: the Makefile has no target %s", page, target[0])
		}
	})
}

// The first example is deployed on the install page's own lists, and the second on the second tutorial's.
func TestTheReadmesExamplesDeploy(t *testing.T) {
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(read(t, "../README.md"), -1)
	for i, page := range []string{"install.md", "tutorial-organisation.md"} {
		block := regexp.MustCompile("(?s)```(?:sh|ini)\n(.*?)```").FindString(read(t, page))
		parameters := map[string]string{}
		for _, match := range regexp.MustCompile(`(\w+)=([^'\s]+)`).FindAllStringSubmatch(block, -1) {
			parameters[match[1]] = match[2]
		}
		synctest.Test(t, func(t *testing.T) {
			w := world.New(world.Options{Install: parameters})
			defer w.Close()
			_, roleErr := w.Cloud.IAM.Create(awssim.Principal{Kind: awssim.Role, Path: "/app/", Name: "orders-task"})
			_, setErr := w.Cloud.SSO.CreatePermissionSet("OnCall")
			w.Cloud.Directory.AddGroup("okta-sre")
			w.Cloud.Org.AddAccount("shop", "Root/Prod")
			result, err := w.Deploy("app", examples[i][1], nil, stacksim.Options{})
			granted := []int{len(w.Cloud.IAM.Attached(awssim.Role, "orders-task")), len(w.Cloud.SSO.Assignments())}
			if err = errors.Join(roleErr, setErr, err); err != nil || granted[i] != 1 {
				t.Errorf("example %d granted %v: %v\n%s", i+1, granted, err, result)
			}
		})
	}
}
