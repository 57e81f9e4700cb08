package inspect

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

// The severities of a finding.
const (
	Error   = "error"
	Warning = "warning"
	Note    = "note"
)

// NotChecked begins a finding about what could not be followed.
const NotChecked = "not checked: "

// Finding is one thing wrong with a template.
type Finding struct {
	File     string `json:"file"`
	Line     int    `json:"line,omitempty"`
	Severity string `json:"severity"`
	Resource string `json:"resource,omitempty"`
	Message  string `json:"message"`

	// Kind is the same for findings that differ only in their names.
	Kind string `json:"-"`
	// Blocks marks an error that fails a real deploy, and that the simulator would not notice.
	Blocks bool `json:"-"`
}

// FindingOf makes a finding of an error in reading a file.
func FindingOf(file string, err error) Finding {
	if fault, ok := errors.AsType[*cfntemplate.Error](err); ok {
		return Finding{File: file, Line: fault.Line, Severity: Error, Message: fault.Message}
	}
	return Finding{File: file, Severity: Error, Message: err.Error()}
}

// Text is the finding without its place in a file.
func (f Finding) Text() string {
	if f.Resource == "" {
		return f.Message
	}
	return f.Resource + ": " + f.Message
}

func (f Finding) Error() string { return fmt.Sprintf("%s:%d: %s", f.File, max(f.Line, 1), f.Text()) }

// findingAt places a finding at a property or an attribute of the resource, or else at its first line.
func findingAt(severity string, r *cfntemplate.Resource, key, format string, args ...any) Finding {
	line := cmp.Or(r.Properties.Get(key), r.Node.Get(key), r.Node).Line
	return Finding{File: r.File, Line: line, Severity: severity, Resource: r.LogicalID, Message: fmt.Sprintf(format, args...), Kind: format}
}
