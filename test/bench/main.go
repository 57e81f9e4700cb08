// Command bench measures the built function against the simulator, beside
// OpenTofu and a minimal handler, and prints the tables in docs/development/benchmark.md.
// It fails if a deploy fails or leaves a wrong state, not if a target is missed.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/test/cost"
)

// rowTimeout ends a row that would otherwise wait out CloudFormation's hour.
const rowTimeout = 30 * time.Minute

type bench struct {
	ctx     context.Context
	scratch string
	tofu    string
	only    string
	traces  bool
}

func main() {
	var b bench
	flag.StringVar(&b.tofu, "tofu", "", "a `directory` with bin/tofu and plugins/; without it nothing is compared with Terraform")
	flag.StringVar(&b.only, "only", "", "run only these `rows`, comma-separated: "+names(b.rows()))
	flag.BoolVar(&b.traces, "traces", false, "show the calls behind each figure")
	flag.Parse()
	if err := b.run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) rows() []cost.Row {
	return append(slices.Clone(cost.Rows), cost.Row{Name: "start-up", Measure: b.startUp}, cost.Row{Name: "zip", Measure: b.zipSize})
}

func names(rows []cost.Row) string {
	var all []string
	for _, row := range rows {
		all = append(all, row.Name)
	}
	return strings.Join(all, ", ")
}

func (b *bench) chosenRows() (chosen []cost.Row, _ error) {
	rows := b.rows()
	if b.only == "" {
		return rows, nil
	}
	for name := range strings.SplitSeq(b.only, ",") {
		i := slices.IndexFunc(rows, func(row cost.Row) bool { return row.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("-only: there is no row %q; choose from %s", name, names(rows))
		}
		chosen = append(chosen, rows[i])
	}
	return chosen, nil
}

func (b *bench) run() error {
	if runtime.GOOS != "linux" {
		return errors.New("the benchmark needs Linux, to run the function's binary and read its peak memory")
	}
	rows, err := b.chosenRows()
	if err != nil {
		return err
	}
	if b.tofu != "" {
		if b.tofu, err = filepath.Abs(b.tofu); err == nil {
			_, err = os.Stat(filepath.Join(b.tofu, "bin", "tofu"))
		}
		if err != nil {
			return fmt.Errorf("-tofu: %w; make bench installs OpenTofu", err)
		}
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	b.ctx = ctx
	if b.scratch, err = os.MkdirTemp("", "policylatch-bench"); err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)
	lab, err := b.labFor("cmd/bootstrap")
	if err != nil {
		return err
	}
	if b.tofu != "" {
		lab.Terraform = (&tofu{ctx: ctx, install: b.tofu, dir: b.scratch}).change
	}
	findings, err := b.measure(lab, rows)
	fmt.Print(report(findings, b.tofu))
	return err
}

// measure runs the rows in turn, and adds the peak memory of all their processes.
func (b *bench) measure(lab cost.Lab, rows []cost.Row) (findings []cost.Finding, failures error) {
	var (
		peak    int
		peakRow string
	)
	for _, row := range rows {
		if b.ctx.Err() != nil {
			break
		}
		began := time.Now()
		found, memory, err := b.measureRow(lab, row)
		fmt.Fprintf(os.Stderr, "%s took %s\n", row.Name, time.Since(began).Round(time.Second))
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", row.Name, err))
			found = []cost.Finding{{Work: row.Name, Figure: "failed", Target: "no failure"}}
		}
		for _, f := range found {
			if b.traces {
				fmt.Fprintf(os.Stderr, "%s: %s\n%s\n", f.Work, f.Figure, f.Run.Trace())
			}
		}
		for i := range found {
			found[i].Row = "`" + row.Name + "`"
		}
		if findings = append(findings, found...); memory > peak {
			peak, peakRow = memory, row.Name
		}
	}
	if peak > 0 {
		findings = append(findings, cost.Finding{
			Work: "Peak memory of any process", Figure: fmt.Sprintf("%s, in the row `%s`", cost.Megabytes(peak), peakRow),
			Target: "under 48 MB", Met: peak < 48e6,
		})
	}
	return findings, errors.Join(failures, context.Cause(b.ctx))
}

func (b *bench) measureRow(lab cost.Lab, row cost.Row) (findings []cost.Finding, memory int, err error) {
	if row.VirtualOnly {
		findings, err = b.inVirtualTime(row.Name)
		return findings, 0, err
	}
	ctx, cancel := context.WithTimeout(b.ctx, rowTimeout)
	defer cancel()
	var opened []cost.Host
	newHost := lab.NewHost
	lab.NewHost = func(cloud *awssim.Cloud) (cost.Host, error) {
		context.AfterFunc(ctx, cloud.Close)
		host, err := newHost(cloud)
		if err == nil {
			opened = append(opened, host)
		}
		return host, err
	}
	findings, err = row.Measure(lab)
	for _, host := range opened {
		memory = max(memory, host.PeakMemory())
	}
	return findings, memory, err
}
