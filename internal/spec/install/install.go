// Package install works out what template.yaml deploys for given parameters:
// the functions' environment, the role's policy and the queue's policy. The Go
// constructs and the tests take them from here, so that each is written once.
package install

import (
	"cmp"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/policylatch/policylatch"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

// Site is where the provider is installed. The zero value is the simulator's
// default: account 123456789012 in us-east-1.
type Site struct{ Partition, Account, Region string }

// Provider is what one install gives the functions.
type Provider struct {
	// Environment is the variables of both functions.
	Environment map[string]string
	// RolePolicy is the JSON of one policy with the statements of all the role's policies.
	RolePolicy json.RawMessage
	// QueuePolicy is the JSON of the parking queue's resource policy.
	QueuePolicy json.RawMessage
}

// Template is template.yaml, parsed.
var Template = sync.OnceValue(func() *cfntemplate.Template {
	template, err := cfntemplate.Parse("template.yaml", []byte(policylatch.Template))
	if err != nil {
		panic(err) // The file is part of this program, so no input can cause this.
	}
	return template
})

// Evaluate installs the template at a site. It refuses a parameter that is
// missing or undeclared, and a table of another account.
func Evaluate(site Site, parameters map[string]string) (Provider, error) {
	e := site.Evaluator(parameters)
	if err := e.CheckParameters(); err != nil {
		return Provider{}, err
	}
	if refusal := e.Template.Resource("ExistingTableIsInAnotherAccount"); exists(e, refusal) {
		return Provider{}, fmt.Errorf("%s fails the deploy; give each account its own table", refusal.LogicalID)
	}
	var provider Provider
	if err := decode(e, e.Template.Root.Get("Globals").Get("Function").Get("Environment").Get("Variables"), &provider.Environment); err != nil {
		return Provider{}, err
	}
	if err := decode(e, e.Template.Resource("QueuePolicy").Properties.Get("PolicyDocument"), &provider.QueuePolicy); err != nil {
		return Provider{}, err
	}
	var err error
	provider.RolePolicy, err = rolePolicy(e)
	return provider, err
}

func rolePolicy(e *cfntemplate.Evaluator) (json.RawMessage, error) {
	var inline, managed struct {
		Version   string
		Statement []json.RawMessage
	}
	if err := decode(e, e.Template.Resource("Role").Properties.Get("Policies").Items[0].Get("PolicyDocument"), &inline); err != nil {
		return nil, err
	}
	if assignments := e.Template.Resource("AssignmentPolicy"); exists(e, assignments) {
		if err := decode(e, assignments.Properties.Get("PolicyDocument"), &managed); err != nil {
			return nil, err
		}
	}
	inline.Statement = append(inline.Statement, managed.Statement...)
	return json.Marshal(inline)
}

// exists reports whether the resource's condition holds. The template's conditions
// read only its parameters, so once those are checked they can always be decided.
func exists(e *cfntemplate.Evaluator, r *cfntemplate.Resource) bool {
	holds, _, _ := e.Condition(r.Condition)
	return holds
}

// decode evaluates a part of the template, and stores it as json.Unmarshal would.
func decode(e *cfntemplate.Evaluator, node *cfntemplate.Node, into any) error {
	value, err := e.Value(node)
	if err != nil {
		return err
	}
	if !cfntemplate.Known(value) {
		return fmt.Errorf("%s:%d: a value is not known before the deploy: %v", e.Template.File, node.Line, value)
	}
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

// Evaluator evaluates the template at the site.
func (s Site) Evaluator(parameters map[string]string) *cfntemplate.Evaluator {
	s = s.withDefaults()
	made := map[[2]string]any{
		{"Queue", ""}:    s.QueueURL(),
		{"Queue", "Arn"}: s.QueueARN(),
		{"Role", "Arn"}:  s.RoleARN(),
	}
	return &cfntemplate.Evaluator{
		Template: Template(), Parameters: parameters, Partition: s.Partition, AccountID: s.Account, Region: s.Region,
		Resource: func(logicalID, attribute string) (any, error) { return made[[2]string{logicalID, attribute}], nil },
	}
}

// QueueURL is the URL of the parking queue.
func (s Site) QueueURL() string {
	s = s.withDefaults()
	return "https://sqs." + s.Region + ".amazonaws.com/" + s.Account + "/" + queueName()
}

// QueueARN is the ARN of the parking queue.
func (s Site) QueueARN() string {
	s = s.withDefaults()
	return "arn:" + s.Partition + ":sqs:" + s.Region + ":" + s.Account + ":" + queueName()
}

// RoleARN stands for the ARN of the functions' role, whose real name CloudFormation generates.
func (s Site) RoleARN() string {
	s = s.withDefaults()
	return "arn:" + s.Partition + ":iam::" + s.Account + ":role/policylatch/policylatch-Role"
}

func (s Site) withDefaults() Site {
	return Site{Partition: cmp.Or(s.Partition, "aws"), Account: cmp.Or(s.Account, "123456789012"), Region: cmp.Or(s.Region, "us-east-1")}
}

func queueName() string { return Template().Resource("Queue").Properties.Get("QueueName").String() }
