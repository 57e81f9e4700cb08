package formats

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/policylatch/policylatch/handler"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

// A parked event has no invocation for Lambda to retry. All that is left of it is the table and its
// messages in the queue, so these recordings hold both, and this build gets nothing but the messages.

// parking is a provider at a moment when all its unanswered events were parked.
type parking struct {
	Stopped  time.Time
	Items    []item
	Messages []parkedMessage
	// Events are by logical id. Those that Pending names have no answer yet.
	Events  map[string]stacksim.Event
	Pending []string
	// AWS describes what the targets had.
	AWS []string
	// RoleID is the role's unique id, which differs from one simulated account to the next.
	RoleID string
}

type parkedMessage struct {
	Due  time.Time
	Body string
}

// parkedStory is work that parks, and what must come of it.
type parkedStory struct {
	file        string
	environment map[string]string
	// prepare makes what exists before any event, and restore what the events have done to it when tell returns.
	prepare, tell, restore func(*site)
	describe               func(*site) []string
	// resume goes on once the pending events have succeeded.
	resume func(*site)
}

// site is a provider with a queue, whose events are sent by hand.
type site struct {
	*world.World
	parking
	parkedStory
	t *testing.T

	mu sync.Mutex
	// answers are those to the recorded events, by logical id.
	answers map[string]stacksim.Answer
}

func newSite(t *testing.T, story parkedStory) *site {
	s := &site{t: t, parkedStory: story, parking: parking{Events: map[string]stacksim.Event{}}, answers: map[string]stacksim.Answer{}}
	s.World = world.New(world.Options{
		Seed: stackSeed, Queue: true, Environment: story.environment, Cloud: awssim.Options{Behaviour: habits},
		NewHandler: func(config aws.Config, getenv func(string) string, logs io.Writer) awssim.Handler {
			config.HTTPClient = &http.Client{Transport: answerKeeper{s, config.HTTPClient}}
			return handler.New(config, getenv, logs)
		},
	})
	t.Cleanup(s.Close)
	s.Cloud.SSO.AddPermissionSet("Ops", set)
	made, err := s.Cloud.IAM.Create(awssim.Principal{Kind: awssim.Role, Name: role})
	must(t, err)
	s.RoleID = made.ID
	story.prepare(s)
	time.Sleep(2 * time.Minute)
	return s
}

// answerKeeper takes the answers to recorded events, whose URLs this simulator never signed.
type answerKeeper struct {
	*site
	next aws.HTTPClient
}

func (k answerKeeper) RoundTrip(request *http.Request) (*http.Response, error) {
	k.mu.Lock()
	i := slices.IndexFunc(k.Pending, func(name string) bool { return k.Events[name].ResponseURL == request.URL.String() })
	if k.mu.Unlock(); i < 0 {
		return k.next.Do(request)
	}
	var answer stacksim.Answer
	err := json.NewDecoder(request.Body).Decode(&answer)
	k.mu.Lock()
	defer k.mu.Unlock()
	k.answers[k.Pending[i]] = answer
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, err
}

// start sends an event. Each resource has a stack of its own, which is in the given status.
func (s *site) start(event stacksim.Event, status string) *stacksim.Exchange {
	event.StackID = "arn:aws:cloudformation:us-east-1:123456789012:stack/" + event.LogicalID + "/00000000-0000-4000-8000-000000000000"
	event.ServiceToken, event.RequestID, event.ResponseURL = s.ServiceToken, "", ""
	s.Cloud.Stacks.Put(awssim.Stack{ID: event.StackID, Name: event.LogicalID, Status: status})
	x, err := s.Engine.Send(event)
	must(s.t, err)
	s.keep(x.Event)
	return x
}

func (s *site) keep(event stacksim.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Events[event.LogicalID] = event
}

func (s *site) startCreate(name, resourceType string, properties map[string]any) *stacksim.Exchange {
	return s.start(stacksim.Event{
		RequestType: stacksim.Create, LogicalID: name, ResourceType: "Custom::" + resourceType, ResourceProperties: properties,
	}, "CREATE_IN_PROGRESS")
}

func (s *site) startDelete(name, status string) *stacksim.Exchange {
	event := s.Events[name]
	event.RequestType = stacksim.Delete
	return s.start(event, status)
}

// await waits for a success, and then until no read can be stale.
func (s *site) await(x *stacksim.Exchange) {
	s.t.Helper()
	answer, err := x.Wait(time.Hour)
	must(s.t, err)
	s.succeeded(x.Event, answer)
	s.settle()
}

func (s *site) succeeded(event stacksim.Event, answer stacksim.Answer) {
	s.t.Helper()
	if answer.Status != "SUCCESS" || answer.RequestID != event.RequestID {
		s.t.Fatalf("the %s of %s got %+v\n%s", event.RequestType, event.LogicalID, answer, s.Logs())
	}
	event.PhysicalID = answer.PhysicalID
	s.keep(event)
}

func (s *site) settle() {
	ctx, cancel := context.WithTimeout(s.t.Context(), 3*time.Hour)
	defer cancel()
	must(s.t, s.Settle(ctx))
	time.Sleep(2 * time.Minute)
}

func (s *site) is(when string, want ...string) {
	s.t.Helper()
	if got := s.describe(s); !slices.Equal(got, want) {
		s.t.Fatalf("%s AWS has %q, want %q", when, got, want)
	}
}

// record plays the story on this build, up to a moment at which no invocation is running.
func (s *site) record() {
	s.tell(s)
	for !s.quiet() {
		time.Sleep(100 * time.Millisecond)
	}
	recorded := parking{Stopped: time.Now(), Items: scan(s.t, s.World), Events: s.Events, AWS: s.describe(s), RoleID: s.RoleID}
	for _, message := range s.Cloud.SQS.Messages() {
		if due := message.Sent.Add(message.Delay); due.After(recorded.Stopped) {
			recorded.Messages = append(recorded.Messages, parkedMessage{due, message.Body})
		}
	}
	for _, x := range s.Engine.Exchanges() {
		if len(x.Answers()) == 0 {
			recorded.Pending = append(recorded.Pending, x.LogicalID)
		}
	}
	text, err := json.MarshalIndent(recorded, "", " ")
	must(s.t, err)
	must(s.t, os.WriteFile(s.file, append(text, '\n'), 0o644))
}

// quiet reports whether the function has made no call for longer than a lock's holder would wait.
func (s *site) quiet() bool {
	var last time.Time
	for _, invocation := range s.Cloud.Lambda.Invocations() {
		last = invocation.End
	}
	calls := s.Cloud.Calls()
	return time.Since(last) > time.Second && calls[len(calls)-1].Time.Before(last)
}

func (s *site) replay() {
	text, err := os.ReadFile(s.file)
	must(s.t, err)
	roleID := s.RoleID
	must(s.t, json.Unmarshal(text, &s.parking))
	if len(s.Pending) < 2 || len(s.Messages) < len(s.Pending) {
		s.t.Fatalf("the recording has %d pending events and %d messages", len(s.Pending), len(s.Messages))
	}
	s.restore(s)
	s.is("once it is restored", s.AWS...)
	time.Sleep(time.Until(s.Stopped))
	put(s.t, s.World, s.Items, strings.NewReplacer(s.RoleID, roleID))
	queue := awssqs.NewFromConfig(s.Cloud.Config(person))
	for _, message := range s.Messages {
		_, err := queue.SendMessage(s.t.Context(), &awssqs.SendMessageInput{
			QueueUrl: &s.QueueURL, MessageBody: &message.Body, DelaySeconds: int32(time.Until(message.Due)/time.Second) + 1,
		})
		must(s.t, err)
	}
	s.settle()
	for _, name := range s.Pending {
		s.succeeded(s.Events[name], s.answers[name])
	}
	s.mu.Lock()
	s.Pending = nil
	s.mu.Unlock()
	s.resume(s)
}

func (story parkedStory) run(t *testing.T) {
	if _, err := os.Stat(story.file); err != nil && *record {
		synctest.Test(t, func(t *testing.T) { newSite(t, story).record() })
	}
	synctest.Test(t, func(t *testing.T) { newSite(t, story).replay() })
}

// The file was recorded by the release that introduced format 2, and must not be recorded again by a later one.
// One event waits for a provisioning, two for their turn on the set, and one for its SettleSeconds.
func TestEventsParkedInFormat2AreFinished(t *testing.T) {
	onSet := func(policies ...any) map[string]any {
		return map[string]any{"PermissionSetArn": set, "PolicyArns": policies}
	}
	const setType = "PermissionSetPolicyAttachment"
	parkedStory{
		file: "testdata/parked-2.json",
		prepare: func(s *site) {
			must(s.t, s.Cloud.SSO.Assign(set, memberAccount))
		},
		tell: func(s *site) {
			s.await(s.startCreate("Deleted", setType, onSet(s3)))
			s.Cloud.SetBehaviour(func(b *awssim.Behaviour) { b.ProvisionTime = 2 * time.Minute })
			s.startCreate("First", setType, onSet(sns))
			s.startCreate("Settling", "RolePolicyAttachment", map[string]any{"RoleName": role, "PolicyArn": kinesis, "SettleSeconds": "90"})
			time.Sleep(5 * time.Second)
			s.startCreate("Second", setType, onSet(sns, sqs))
			s.startDelete("Deleted", "DELETE_IN_PROGRESS")
			time.Sleep(25 * time.Second)
		},
		restore: func(s *site) {
			must(s.t, s.Cloud.IAM.Attach(person, awssim.Role, role, kinesis))
			must(s.t, s.Cloud.SSO.Attach(person, set, s3))
			must(s.t, s.Cloud.SSO.Assign(set, memberAccount))
			must(s.t, s.Cloud.SSO.Attach(person, set, sns))
		},
		describe: func(s *site) []string {
			now, _ := s.Cloud.SSO.Get(set)
			spell := func(policies []string) string { return strings.ReplaceAll(fmt.Sprint(policies), managed, "") }
			return []string{spell(s.Cloud.IAM.Attached(awssim.Role, role)), spell(now.Policies), spell(now.Accounts[memberAccount].Policies)}
		},
		resume: func(s *site) {
			const both = "[AmazonSNSFullAccess AmazonSQSFullAccess]"
			s.is("once the parked events are answered", "[AmazonKinesisFullAccess]", both, both)
			s.await(s.startDelete("First", "DELETE_IN_PROGRESS"))
			s.await(s.startDelete("Settling", "DELETE_IN_PROGRESS"))
			s.is("while one resource is left", "[]", both, both)
			s.await(s.startDelete("Second", "DELETE_IN_PROGRESS"))
			s.is("after the last Delete", "[]", "[]", "[]")
		},
	}.run(t)
}
