// Wasm is package synthesis as a WebAssembly library, which the jsii library
// loads once and calls for each construct. Build it for wasip1 with
// -buildmode=c-shared. The caller is packages/cdk-policylatch/src/rules.ts.
package main

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/policylatch/policylatch/internal/spec/props"
	"github.com/policylatch/policylatch/internal/spec/synthesis"
)

// A library's main is never called.
func main() {}

type request struct {
	// ResourceType is "" for a Provider.
	ResourceType string
	Stack        synthesis.Stack
	// Values has null in place of each token.
	Values map[string]any
}

// Check reads one request as JSON from standard input, and writes the list of
// its faults as JSON to standard output.
//
//go:wasmexport check
func Check() {
	var r request
	if err := json.NewDecoder(os.Stdin).Decode(&r); err != nil {
		panic(err)
	}
	values, _ := asDeployed(r.Values).(map[string]any)
	faults := []string{}
	if r.ResourceType == "" {
		faults = append(faults, synthesis.CheckProvider(values, r.Stack)...)
	} else {
		faults = append(faults, synthesis.CheckResource(r.ResourceType, values, r.Stack)...)
	}
	if err := json.NewEncoder(os.Stdout).Encode(faults); err != nil {
		panic(err)
	}
}

// asDeployed turns numbers and booleans into text, as CloudFormation does, and null into props.Unknown.
func asDeployed(value any) any {
	switch value := value.(type) {
	case nil:
		return props.Unknown
	case map[string]any:
		for key, item := range value {
			value[key] = asDeployed(item)
		}
		return value
	case []any:
		for i, item := range value {
			value[i] = asDeployed(item)
		}
		return value
	default:
		return fmt.Sprint(value)
	}
}
