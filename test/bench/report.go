package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/policylatch/policylatch/test/cost"
)

// report writes the findings and the prices as Markdown.
func report(findings []cost.Finding, tofuInstall string) string {
	var figures, prices strings.Builder
	for _, f := range findings {
		verdict := "met"
		if f.Target == "" {
			verdict = ""
		} else if f.Missed() {
			verdict = "**missed**"
		}
		fmt.Fprintf(&figures, "| %s | %s | %s | %s | %s |\n", f.Row, f.Work, f.Figure, f.Target, verdict)
		if f.Attachments > 0 {
			b := cost.Price(f.Run, 1000/float64(f.Attachments))
			fmt.Fprintf(&prices, "| %s | $%.4f | $%.4f | $%.4f | $%.4f | $%.3f |\n", f.Work, b.Lambda, b.Table, b.Queue, b.Logs, b.Total())
		}
	}
	text := fmt.Sprintf("Simulated, on %s, with %s.", hardware(), runtime.Version())
	if providers, _ := filepath.Glob(filepath.Join(tofuInstall, "plugins", "*", "hashicorp", "aws", "*")); len(providers) > 0 {
		text += fmt.Sprintf(" \"Terraform\" is OpenTofu with the Terraform AWS provider %s, at the default parallelism of %d.", filepath.Base(providers[0]), tofuParallelism)
	}
	text += "\n\n| Row | Work | Simulated figure | Goal | Result |\n|---|---|---|---|---|\n" + figures.String()
	if prices.Len() > 0 {
		text += "\nThe cost of 1,000 attachments at list prices in us-east-1, from the simulated requests, bytes and durations:\n\n" +
			"| Each as in | Lambda | DynamoDB | SQS | Logs | Total |\n|---|---|---|---|---|---|\n" + prices.String()
	}
	return text
}

func hardware() string {
	text := fmt.Sprintf("%d cores, %s/%s", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)
	info, _ := os.ReadFile("/proc/cpuinfo") // not every machine names its processor
	if model := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(info); model != nil {
		text += ", " + string(model[1])
	}
	return text
}
