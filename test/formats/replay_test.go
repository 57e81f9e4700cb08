package formats

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin"
	ssotypes "github.com/aws/aws-sdk-go-v2/service/ssoadmin/types"

	"github.com/policylatch/policylatch/handler"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

// replay brings a new account to where a recording stopped. The stacks do the recorded operations
// and get the recorded answers, so that they have a history. From then on this build is the function,
// and Lambda's retry gives it the pending events exactly as the recorded build got them.
type replay struct {
	*world.World
	recording
	t        *testing.T
	running  sync.WaitGroup
	restored chan struct{}

	mu sync.Mutex
	// unsent are the recorded events that the stacks have yet to send again.
	unsent []exchange
	// recorded holds the recorded event by the ResponseURL of the one sent in its place, and live the reverse.
	recorded map[string]exchange
	live     map[string]stacksim.Event
}

// newReplay returns at the moment when the recording stopped.
func newReplay(t *testing.T, from recording) *replay {
	r := &replay{
		t: t, recording: from, restored: make(chan struct{}),
		unsent: slices.Clone(from.Exchanges), recorded: map[string]exchange{}, live: map[string]stacksim.Event{},
	}
	// Another seed keeps this account's unique ids apart from those of deleted principals in the recording.
	r.World = world.New(world.Options{
		Cloud:  awssim.Options{Seed: stackSeed + 1, Behaviour: habits},
		Stacks: stacksim.Config{Seed: stackSeed, OnSend: r.pair}, NewHandler: r.function,
	})
	t.Cleanup(r.Close)
	for _, o := range from.Operations {
		r.running.Go(func() {
			time.Sleep(time.Until(o.Start))
			if _, err := o.run(r.World); err != nil {
				t.Error(err)
			}
		})
	}
	r.restore()
	close(r.restored)
	return r
}

// restore makes AWS and the table what they were. The ids that AWS gives out differ, so the table gets the new ones.
func (r *replay) restore() {
	var ids []string
	iam, sso := r.Cloud.IAM, r.Cloud.SSO
	for _, policy := range r.Policies {
		_, err := iam.CreatePolicy(policy)
		must(r.t, err)
	}
	for _, p := range slices.SortedFunc(slices.Values(r.Principals), func(a, b awssim.Principal) int { return a.CreateDate.Compare(b.CreateDate) }) {
		time.Sleep(time.Until(p.CreateDate))
		made, err := iam.Create(p)
		must(r.t, err)
		ids = append(ids, p.ID, made.ID)
		for _, policy := range p.Policies {
			must(r.t, iam.Attach(person, p.Kind, p.Name, policy))
		}
		if p.Boundary != "" {
			must(r.t, iam.SetBoundary(person, p.Kind, p.Name, p.Boundary))
		}
	}
	for _, set := range r.Sets {
		sso.AddPermissionSet(set.Name, set.ARN)
		r.givePolicies(set.ARN, set.Accounts[memberAccount].Policies)
		must(r.t, sso.Assign(set.ARN, memberAccount))
		r.givePolicies(set.ARN, set.Policies)
	}
	time.Sleep(time.Until(r.Stopped))
	if r.Provisioning != "" {
		out, err := ssoadmin.NewFromConfig(r.Cloud.Config(person)).ProvisionPermissionSet(r.t.Context(), &ssoadmin.ProvisionPermissionSetInput{
			InstanceArn: &sso.InstanceARN, PermissionSetArn: &r.Sets[0].ARN, TargetType: ssotypes.ProvisionTargetTypeAllProvisionedAccounts,
		})
		must(r.t, err)
		ids = append(ids, r.Provisioning, *out.PermissionSetProvisioningStatus.RequestId)
	}
	put(r.t, r.World, r.Items, strings.NewReplacer(ids...))
}

func (r *replay) givePolicies(set string, policies []string) {
	before, _ := r.Cloud.SSO.Get(set)
	for _, policy := range before.Policies {
		must(r.t, r.Cloud.SSO.Detach(person, set, policy))
	}
	for _, policy := range policies {
		must(r.t, r.Cloud.SSO.Attach(person, set, policy))
	}
}

// pair finds the recorded event that a stack is sending again.
func (r *replay) pair(x *stacksim.Exchange) {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := slices.IndexFunc(r.unsent, func(old exchange) bool { return old.Event.StackID == x.StackID })
	if i < 0 {
		return
	}
	old := r.unsent[i]
	if old.Event.RequestType != x.RequestType {
		r.t.Errorf("%s sends a %s where the recording has a %s", x.StackID, x.RequestType, old.Event.RequestType)
	}
	r.recorded[x.ResponseURL], r.live[old.Event.ResponseURL] = old, x.Event
	r.unsent = slices.Delete(r.unsent, i, i+1)
}

func (r *replay) function(config aws.Config, getenv func(string) string, logs io.Writer) awssim.Handler {
	config.HTTPClient = &http.Client{Transport: readdresser{r, config.HTTPClient}}
	return awssim.HandlerFunc(func(ctx context.Context, payload []byte) ([]byte, error) {
		var event stacksim.Event
		_ = json.Unmarshal(payload, &event) // What is no event goes to the function as it is.
		r.mu.Lock()
		old, isRecorded := r.recorded[event.ResponseURL]
		r.mu.Unlock()
		if old.Answer != nil {
			return nil, answerAgain(ctx, config.HTTPClient, old)
		}
		select {
		case <-r.restored:
		default:
			<-r.restored
			return nil, errors.New("the invocation died")
		}
		if isRecorded {
			payload, _ = json.Marshal(old.Event) // It was read from JSON.
		}
		return handler.New(config, getenv, logs).Invoke(ctx, payload)
	})
}

func answerAgain(ctx context.Context, client aws.HTTPClient, old exchange) error {
	time.Sleep(time.Until(old.Answered))
	body, _ := json.Marshal(old.Answer) // It was read from JSON.
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, old.Event.ResponseURL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// readdresser sends the answer to a recorded event to the stack that waits for it.
type readdresser struct {
	*replay
	next aws.HTTPClient
}

func (r readdresser) RoundTrip(request *http.Request) (*http.Response, error) {
	r.mu.Lock()
	event, isRecorded := r.live[request.URL.String()]
	r.mu.Unlock()
	if !isRecorded {
		return r.next.Do(request)
	}
	var answer stacksim.Answer
	if err := errors.Join(json.NewDecoder(request.Body).Decode(&answer), request.Body.Close()); err != nil {
		return nil, err
	}
	answer.RequestID = event.RequestID
	body, _ := json.Marshal(answer) // It was read from JSON.
	request, err := http.NewRequestWithContext(request.Context(), http.MethodPut, event.ResponseURL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	return r.next.Do(request)
}
