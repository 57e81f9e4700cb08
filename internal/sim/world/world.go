// Package world wires a simulated account with policylatch installed in it: the
// table, both functions, and a stack engine. It runs in real time, or in virtual
// time if it is made inside a testing/synctest bubble.
package world

import (
	"context"
	"io"
	"maps"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/policylatch/policylatch/handler"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/install"
	"github.com/policylatch/policylatch/internal/spec/props"
)

// The names of what is installed.
const (
	Function          = "policylatch"
	OnFailureFunction = "policylatch-on-failure"
	Table             = "policylatch"
	Queue             = "policylatch-parked"
	TokenExport       = "policylatch-service-token" //nolint:gosec // The name of an export, not a secret.
	TokenParameter    = "ServiceToken"
)

const queueVariable = "POLICYLATCH_QUEUE"

// Options describe a world. The zero value is a well-behaved AWS and a provider with no limits.
type Options struct {
	// Seed serves for Cloud and Stacks where they have none.
	Seed   uint64
	Cloud  awssim.Options
	Stacks stacksim.Config
	// Environment is added to both functions' environment, which names the table.
	Environment map[string]string
	// Install, if not nil, holds parameters of template.yaml, such as AllowedAssignments. The functions
	// then get the template's environment, beneath Environment, and only the permissions of its role.
	// AllowedPolicies is * and IdentityCenterRegion the instance's, unless given. New panics if the template refuses them.
	Install map[string]string
	// Timeout, Concurrency and MaxEventAge are the main function's, with Lambda's limits as defaults.
	Timeout     time.Duration
	Concurrency int
	MaxEventAge time.Duration
	// Queue installs the queue for parked events, and switches Lambda's loop
	// detection off, as the template does. DetectLoops leaves it on. An Environment
	// that names a queue implies Queue.
	Queue, DetectLoops bool
	// Logs, if set, gets a copy of what the functions log.
	Logs io.Writer
	// NewHandler, if set, stands in for handler.New. It is called for each invocation.
	NewHandler func(config aws.Config, getenv func(string) string, logs io.Writer) awssim.Handler
}

// World is one account. Call Close when done.
type World struct {
	Cloud  *awssim.Cloud
	Engine *stacksim.Engine
	// ServiceToken is the function's ARN.
	ServiceToken string
	// QueueURL is empty unless Options.Queue is set.
	QueueURL string

	options Options
	logs    logBuffer

	mu          sync.Mutex
	environment map[string]string // replaced, never changed, since invocations hold it
}

// New makes an account and installs the provider. In its templates the parameter
// ServiceToken and the export policylatch-service-token are the function's ARN.
// Resources of policylatch's types reach the function whatever token they name,
// and other providers' custom resources are passed over.
func New(options Options) *World {
	if options.Cloud.Seed == 0 {
		options.Cloud.Seed = options.Seed
	}
	cloud := awssim.New(options.Cloud)
	if options.Install != nil {
		options.Environment = overlay(mustInstall(cloud, options.Install), options.Environment)
	}
	options.Queue = options.Queue || options.Environment[queueVariable] != ""
	if options.NewHandler == nil {
		options.NewHandler = func(config aws.Config, getenv func(string) string, logs io.Writer) awssim.Handler {
			return handler.New(config, getenv, logs)
		}
	}
	w := &World{Cloud: cloud, options: options, logs: logBuffer{copyTo: options.Logs}}
	w.ServiceToken = w.Cloud.Lambda.ARN(Function)
	w.environment = map[string]string{"POLICYLATCH_TABLE": Table, "AWS_REGION": w.Cloud.Region}
	if options.Queue {
		w.QueueURL = w.Cloud.SQS.CreateQueue(awssim.Queue{Name: Queue, Function: Function, VisibilityTimeout: 960 * time.Second, Retention: time.Hour})
		w.environment[queueVariable] = w.QueueURL
	}
	w.environment = overlay(w.environment, options.Environment)
	w.Cloud.DynamoDB.CreateTable(Table)
	w.register(awssim.Function{Name: OnFailureFunction})
	w.register(awssim.Function{
		Name: Function, OnFailure: OnFailureFunction,
		Timeout: options.Timeout, Concurrency: options.Concurrency, MaxEventAge: options.MaxEventAge,
	})

	config := options.Stacks
	if config.Seed == 0 {
		config.Seed = options.Seed
	}
	config.Parameters = overlay(map[string]string{TokenParameter: w.ServiceToken}, config.Parameters)
	config.Exports = overlay(map[string]string{TokenExport: w.ServiceToken}, config.Exports)
	if config.Route == nil {
		config.Route = w.route
	}
	w.Engine = stacksim.New(w.Cloud, config)
	return w
}

// mustInstall enforces the template's role, and returns its functions' environment.
func mustInstall(cloud *awssim.Cloud, parameters map[string]string) map[string]string {
	site := install.Site{Partition: cloud.Partition, Account: cloud.Account, Region: cloud.Region}
	provider, err := install.Evaluate(site, overlay(map[string]string{"AllowedPolicies": "*", "IdentityCenterRegion": cloud.SSO.Region}, parameters))
	if err == nil {
		err = cloud.Enforce(provider.RolePolicy)
	}
	if err != nil {
		panic("world: Options.Install: " + err.Error())
	}
	return provider.Environment
}

func overlay(base, more map[string]string) map[string]string {
	merged := maps.Clone(base)
	maps.Copy(merged, more)
	return merged
}

func (w *World) register(f awssim.Function) {
	f.Environment = w.environment
	if w.options.Queue && !w.options.DetectLoops {
		f.RecursiveLoop = "Allow"
	}
	f.New = func(config aws.Config) awssim.Handler {
		w.mu.Lock()
		environment := w.environment
		w.mu.Unlock()
		getenv := attach.Getenv(func(name string) (string, bool) {
			value, set := environment[name]
			return value, set
		})
		return w.options.NewHandler(config, getenv, &w.logs)
	}
	w.Cloud.Lambda.Register(f)
}

func (w *World) route(resourceType, serviceToken string) string {
	if serviceToken == w.ServiceToken || props.IsOurs(resourceType) {
		return w.ServiceToken
	}
	return ""
}

// Setenv changes a variable for later invocations. GetFunctionConfiguration still shows the first environment.
func (w *World) Setenv(name, value string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.environment = overlay(w.environment, map[string]string{name: value})
}

// Deploy creates or updates a stack from a template's text, in YAML or JSON.
// An error means that it was refused; a deploy that fails shows in the Result.
func (w *World) Deploy(stack, template string, parameters map[string]string, options stacksim.Options) (stacksim.Result, error) {
	parsed, err := cfntemplate.Parse(stack, []byte(template))
	if err != nil {
		return stacksim.Result{}, err
	}
	return w.Engine.Deploy(stack, parsed, parameters, options)
}

// DeployFile is Deploy for a template in a file.
func (w *World) DeployFile(stack, path string, parameters map[string]string, options stacksim.Options) (stacksim.Result, error) {
	parsed, err := cfntemplate.Load(path)
	if err != nil {
		return stacksim.Result{}, err
	}
	return w.Engine.Deploy(stack, parsed, parameters, options)
}

// Delete deletes a stack.
func (w *World) Delete(stack string) (stacksim.Result, error) {
	return w.Engine.Delete(stack, stacksim.Options{})
}

const reconcilePayload = `{"policylatch": "reconcile"}`

// Reconcile starts one scheduled pass. Settle waits for it.
func (w *World) Reconcile() error { return w.Cloud.Lambda.Invoke(Function, []byte(reconcilePayload)) }

// ReconcileEvery starts a pass at each interval, as the template's schedule does, until stop is called.
func (w *World) ReconcileEvery(interval time.Duration) (stop func()) {
	return w.Cloud.Lambda.Every(interval, Function, []byte(reconcilePayload))
}

// Settle waits until no event is waiting, parked, running or due for a retry.
func (w *World) Settle(ctx context.Context) error { return w.Cloud.Lambda.WaitIdle(ctx) }

// Logs returns all that the functions have logged.
func (w *World) Logs() string { return w.logs.String() }

// Close ends every invocation.
func (w *World) Close() { w.Cloud.Close() }
