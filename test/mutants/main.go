// Command mutants shows that the simulations and their crash sweeps can fail. It
// plants one bug at a time in an overlay of the source, which leaves the tree as
// it is, and runs them until one reports a violation.
//
// Run it from the module's root. Arguments, if any, name the mutants to try, or
// a package whose mutants are all to be tried: ./test/chaos or ./test/orgchaos.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	seedLimit = flag.Int("seeds", 1500, "how many seeds a mutant may survive")
	// violation matches the line in which a test reports a broken rule, and where it happened.
	violation = regexp.MustCompile(`(?m)_test\.go:\d+: (?:seed (\d+): |\{.*\}: )?[\d:.]+ ([^:]+):`)
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, flag.Args(), os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "mutants:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, names []string, out io.Writer) error {
	chosen, err := choose(names)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "mutants")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()

	var failures []error
	controls := controls{scratch: scratch, binaries: map[string]string{}, results: map[string]error{}}
	for _, m := range chosen {
		caught, err := hunt(ctx, scratch, m)
		if err == nil {
			err = controls.pass(ctx, m.suite, caught)
		}
		if err != nil {
			_, _ = fmt.Fprintf(out, "%-38s NOT CAUGHT; the reason follows at the end\n", m.name)
			failures = append(failures, fmt.Errorf("%s: %w", m.name, err))
			continue
		}
		_, _ = fmt.Fprintf(out, "%-38s caught by %s: %s\n", m.name, caught.where, caught.rule)
	}
	if len(failures) == 0 {
		_, _ = fmt.Fprintf(out, "All %d were caught, by tests that pass without them.\n", len(chosen))
	}
	return errors.Join(failures...)
}

func choose(names []string) ([]mutant, error) {
	if len(names) == 0 {
		return all(), nil
	}
	var chosen []mutant
	for _, name := range names {
		named := slices.DeleteFunc(all(), func(m mutant) bool { return m.name != name && m.suite != name })
		if len(named) == 0 {
			return nil, fmt.Errorf("no mutant is called %q; the files of test/mutants list them", name)
		}
		chosen = append(chosen, named...)
	}
	return chosen, nil
}

// catch is how a mutant was found out.
type catch struct {
	where, rule string
	// control is the arguments that repeat the test which failed.
	control []string
}

// controls runs tests without any mutant, since a catch counts only if the same test passes then.
type controls struct {
	scratch string
	// binaries are by package, and results by package and test.
	binaries map[string]string
	results  map[string]error
}

func (c controls) pass(ctx context.Context, suite string, caught catch) (err error) {
	if c.binaries[suite] == "" {
		if c.binaries[suite], err = build(ctx, c.scratch, mutant{name: "unmutated " + filepath.Base(suite), suite: suite}); err != nil {
			return err
		}
	}
	if _, known := c.results[suite+caught.where]; !known {
		var output []byte
		if output, err = test(ctx, c.binaries[suite], caught.control...); err != nil {
			err = fmt.Errorf("%s fails without the mutant too (%w); see: go test %s %s\n%s",
				caught.where, err, suite, strings.Join(caught.control, " "), output[:min(len(output), 2000)])
		}
		c.results[suite+caught.where] = err
	}
	return c.results[suite+caught.where]
}

func hunt(ctx context.Context, scratch string, m mutant) (catch, error) {
	binary, err := build(ctx, scratch, m)
	if err != nil {
		return catch{}, err
	}
	defer func() { _ = os.Remove(binary) }()
	others := slices.DeleteFunc([]string{seeds, sweep}, func(name string) bool { return name == m.test })
	for _, name := range append([]string{m.test}, others...) {
		arguments := []string{"-test.run=" + name, fmt.Sprint("-seeds=", *seedLimit)}
		if m.suite == orgChaos {
			arguments = append(arguments, "-every=1")
		}
		output, err := test(ctx, binary, arguments...)
		switch found := violation.FindSubmatch(output); {
		case err == nil:
		case found == nil:
			return catch{}, fmt.Errorf("%s ended with no violation: %w\n%s", name, err, output[:min(len(output), 2000)])
		case name == seeds:
			return catch{"seed " + string(found[1]), string(found[2]), []string{"-test.run=" + seeds, "-seed=" + string(found[1])}}, nil
		default:
			return catch{name, string(found[2]), arguments}, nil
		}
	}
	return catch{}, errors.New("it survived: strengthen the simulation")
}

func test(ctx context.Context, binary string, arguments ...string) ([]byte, error) {
	return exec.CommandContext(ctx, binary, append(arguments, "-test.failfast")...).CombinedOutput()
}

// build compiles the tests with the mutant in place, and returns the binary's path.
func build(ctx context.Context, scratch string, m mutant) (string, error) {
	sources, err := m.apply(".")
	if err != nil {
		return "", err
	}
	directory := filepath.Join(scratch, strings.ReplaceAll(m.name, " ", "-"))
	if err := os.MkdirAll(directory, 0o700); err != nil {
		return "", err
	}
	replace := map[string]string{}
	for file, source := range sources {
		replace[file] = filepath.Join(directory, strings.ReplaceAll(file, "/", "_"))
		if err := os.WriteFile(replace[file], []byte(source), 0o600); err != nil {
			return "", err
		}
	}
	overlay, binary := filepath.Join(directory, "overlay.json"), filepath.Join(directory, "chaos.test")
	content, err := json.Marshal(map[string]any{"Replace": replace})
	if err == nil {
		err = os.WriteFile(overlay, content, 0o600)
	}
	if err != nil {
		return "", err
	}
	command := exec.CommandContext(ctx, "go", "test", "-c", "-vet=off", "-ldflags=-s -w", "-overlay", overlay, "-o", binary, m.suite)
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("it does not compile: %w\n%s", err, output)
	}
	return binary, nil
}

// apply returns the edited text of each file that the mutant changes.
func (m mutant) apply(root string) (map[string]string, error) {
	sources := map[string]string{}
	for _, e := range m.edits {
		source, seen := sources[e.file]
		if !seen {
			content, err := os.ReadFile(filepath.Join(root, e.file))
			if err != nil {
				return nil, fmt.Errorf("it no longer applies, or this is not the module's root: %w", err)
			}
			source = strings.ReplaceAll(string(content), "\r\n", "\n")
		}
		if count := strings.Count(source, e.old); count != 1 {
			return nil, fmt.Errorf("it no longer applies: %s holds %q %d times, not once; update it in test/mutants", e.file, e.old, count)
		}
		sources[e.file] = strings.Replace(source, e.old, e.new, 1)
	}
	return sources, nil
}
