package formats

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
	"github.com/policylatch/policylatch/internal/store/table"
)

const (
	memberAccount = "111111111111"
	// stackSeed decides the stacks' ids, which a recording and its replay must share.
	stackSeed = 1
	// largestPlain is the size above which a recording is compressed.
	largestPlain = 64 << 10
)

// recording is an account at the moment when all invocations died, and how its stacks got there.
type recording struct {
	Stopped    time.Time
	Operations []operation
	Exchanges  []exchange
	Items      []item
	Policies   []awssim.Policy `json:",omitempty"`
	Principals []awssim.Principal
	Sets       []awssim.PermissionSet
	// Provisioning is the id of the provisioning in progress, if there is one. It is the first set's.
	Provisioning string `json:",omitempty"`
}

// operation is a deploy of a stack with one resource, or with no Resource the stack's deletion.
type operation struct {
	Start     time.Time
	Stack     string
	Resource  *resource `json:",omitempty"`
	RollsBack bool      `json:",omitempty"`
}

type resource struct {
	Type       string
	Properties map[string]any
}

// exchange is an event. One with no Answer was still pending.
type exchange struct {
	Event    stacksim.Event
	Answer   *stacksim.Answer `json:",omitempty"`
	Answered time.Time        `json:",omitzero"`
}

// item is a DynamoDB item as its JSON protocol writes it, with strings and numbers only.
type item map[string]map[string]string

func (o operation) run(w *world.World) (stacksim.Result, error) {
	if o.Resource == nil {
		return w.Delete(o.Stack)
	}
	properties := o.Resource.with("ServiceToken", w.ServiceToken).Properties
	template, err := json.Marshal(map[string]any{"Resources": map[string]resource{"Access": {o.Resource.Type, properties}}})
	if err != nil {
		return stacksim.Result{}, err
	}
	return w.Deploy(o.Stack, string(template), nil, stacksim.Options{FailAtEnd: o.RollsBack})
}

// recorder plays a story on this build of the function, and stops it part of the way.
type recorder struct {
	*world.World
	t       *testing.T
	running sync.WaitGroup

	mu sync.Mutex
	recording
}

func newRecorder(t *testing.T) *recorder {
	return &recorder{t: t, World: world.New(world.Options{Seed: stackSeed, Cloud: awssim.Options{Behaviour: habits}})}
}

// start begins an operation, and does not wait for it.
func (r *recorder) start(o operation) {
	o.Start = time.Now()
	r.Operations = append(r.Operations, o)
	r.running.Go(func() {
		if _, err := o.run(r.World); err != nil {
			r.t.Error(err)
		}
	})
}

// settle waits for the operations, and then until the function has forgotten what it did lately.
func (r *recorder) settle() {
	r.running.Wait()
	time.Sleep(2 * time.Minute)
}

func (r *recorder) deploy(stack string, declared *resource) {
	r.start(operation{Stack: stack, Resource: declared})
	r.settle()
}

// stopAfter stops the story at the first call that comes after calls of these operations, in this order.
// The first of them is held up, so that other stacks' events arrive meanwhile.
func (r *recorder) stopAfter(operations ...string) {
	seen := 0
	r.Cloud.Intercept(func(call awssim.Call) awssim.Fault {
		r.mu.Lock()
		defer r.mu.Unlock()
		switch {
		case !r.Stopped.IsZero():
		case seen == len(operations):
			r.stop()
		case call.Operation != operations[seen]:
		case seen == 0:
			seen++
			return awssim.Fault{PauseBefore: 2 * time.Second}
		default:
			if seen++; call.Operation == provisioningStatus && seen == len(operations) {
				r.Provisioning = call.Resource
				r.stop()
			}
		}
		return awssim.Fault{KillBefore: !r.Stopped.IsZero()}
	})
}

func (r *recorder) stop() {
	r.Stopped, r.Items, r.Principals = time.Now(), scan(r.t, r.World), r.Cloud.IAM.Principals()
	for _, listed := range r.Cloud.SSO.PermissionSets() {
		set, _ := r.Cloud.SSO.Get(listed.ARN)
		r.Sets = append(r.Sets, set)
	}
	for _, x := range r.Engine.Exchanges() {
		recorded := exchange{Event: x.Event}
		if answers := x.Answers(); len(answers) > 0 {
			recorded.Answer, recorded.Answered = &answers[0], answers[0].Time
		}
		r.Exchanges = append(r.Exchanges, recorded)
	}
}

// save writes the recording to the file of that name with the suffix .json or .json.gz.
func (r *recorder) save(name string) {
	r.running.Wait()
	r.Close()
	if r.Stopped.IsZero() {
		r.t.Fatal("the story ended without making the calls that it was to be stopped after")
	}
	text, err := json.MarshalIndent(r.recording, "", " ")
	must(r.t, err)
	text, name = append(text, '\n'), name+".json"
	if len(text) > largestPlain {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, err := packer.Write(text)
		must(r.t, err)
		must(r.t, packer.Close())
		text, name = packed.Bytes(), name+".gz"
	}
	must(r.t, os.WriteFile(name, text, 0o644))
}

func readRecording(t *testing.T, file string) (r recording) {
	text, err := os.ReadFile(file)
	must(t, err)
	if strings.HasSuffix(file, ".gz") {
		unpacker, err := gzip.NewReader(bytes.NewReader(text))
		must(t, err)
		text, err = io.ReadAll(unpacker)
		must(t, err)
	}
	must(t, json.Unmarshal(text, &r))
	return r
}

// scan returns the whole table.
func scan(t *testing.T, w *world.World) (items []item) {
	pages := dynamodb.NewScanPaginator(w.Cloud.DynamoDB.Client(), &dynamodb.ScanInput{TableName: aws.String(world.Table), ConsistentRead: aws.Bool(true)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(t.Context())
		must(t, err)
		for _, stored := range page.Items {
			attributes := item{}
			for name, value := range stored {
				switch value := value.(type) {
				case *types.AttributeValueMemberS:
					attributes[name] = map[string]string{"S": value.Value}
				case *types.AttributeValueMemberN:
					attributes[name] = map[string]string{"N": value.Value}
				default:
					t.Fatalf("the attribute %s is a %T, which a recording cannot hold", name, value)
				}
			}
			items = append(items, attributes)
		}
	}
	return items
}

// put stores items, with the ids in their text replaced.
func put(t *testing.T, w *world.World, items []item, ids *strings.Replacer) {
	for _, attributes := range items {
		stored := table.Item{}
		for name, value := range attributes {
			stored[name] = table.String(ids.Replace(value["S"]))
			if number, ok := value["N"]; ok {
				stored[name] = &types.AttributeValueMemberN{Value: number}
			}
		}
		_, err := w.Cloud.DynamoDB.Client().PutItem(t.Context(), &dynamodb.PutItemInput{TableName: aws.String(world.Table), Item: stored})
		must(t, err)
	}
}
