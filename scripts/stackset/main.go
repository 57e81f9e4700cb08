// Command stackset prints template.yaml without the SAM transform, which a
// service-managed stack set cannot run, and with parameters for where the
// function's zip is. Logical ids stay the same.
//
// Usage: stackset [-json]
package main

import (
	"flag"
	"fmt"
	"os"

	"github.com/policylatch/policylatch"
)

func main() {
	asJSON := flag.Bool("json", false, "print JSON, with each function in its long form, instead of YAML")
	flag.Parse()
	if err := run(*asJSON); err != nil {
		fmt.Fprintln(os.Stderr, "stackset:", err)
		os.Exit(1)
	}
}

func run(asJSON bool) error {
	template, err := convert(policylatch.Template)
	if err != nil {
		return fmt.Errorf("template.yaml: %w", err)
	}
	if asJSON {
		return writeJSON(os.Stdout, template)
	}
	return writeYAML(os.Stdout, template)
}
