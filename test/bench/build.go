package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/policylatch/policylatch/test/cost"
)

const module = "github.com/policylatch/policylatch"

func goCommand(ctx context.Context, environment []string, args ...string) error {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Env = append(os.Environ(), environment...)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("go %s: %w\n%s", args[0], err, output)
	}
	return nil
}

// build uses the Makefile's flags for the release.
func (b *bench) build(pkg, architecture string) (string, error) {
	binary := filepath.Join(b.scratch, filepath.Base(pkg)+"-"+architecture, "bootstrap")
	return binary, goCommand(b.ctx, []string{"CGO_ENABLED=0", "GOOS=linux", "GOARCH=" + architecture},
		"build", "-tags", "lambda.norpc", "-trimpath", "-buildvcs=false", "-ldflags", "-s -w", "-o", binary, module+"/"+pkg)
}

// labFor runs the package, built for this machine, as the function.
func (b *bench) labFor(pkg string) (cost.Lab, error) {
	binary, err := b.build(pkg, runtime.GOARCH)
	return cost.Lab{Seed: 1, Repeats: 9, NewHost: hosts(b.ctx, binary)}, err
}

func (b *bench) zipSize(cost.Lab) ([]cost.Finding, error) {
	const limit = 7e6
	binary, err := b.build("cmd/bootstrap", "arm64")
	if err != nil {
		return nil, err
	}
	if err := goCommand(b.ctx, nil, "run", module+"/scripts/zip", binary, binary+".zip"); err != nil {
		return nil, err
	}
	zip, err := os.Stat(binary + ".zip")
	if err != nil {
		return nil, err
	}
	return []cost.Finding{{Work: "The arm64 zip", Figure: cost.Megabytes(int(zip.Size())), Target: "under 7 MB", Met: zip.Size() < limit}}, nil
}

// inVirtualTime runs a row as a test, since only tests have a virtual clock.
func (b *bench) inVirtualTime(row string) (findings []cost.Finding, _ error) {
	failure := goCommand(b.ctx, nil, "test", module+"/test/cost", "-count=1", "-run", "^TestTargets$/^"+row+"$", "-full", "-findings", b.scratch)
	// A missed target fails the test too, but leaves its findings.
	text, err := os.ReadFile(filepath.Join(b.scratch, row+".json"))
	if err != nil {
		return nil, errors.Join(failure, err)
	}
	err = json.Unmarshal(text, &findings)
	for i := range findings {
		findings[i].Work += " (virtual time)"
	}
	return findings, err
}
