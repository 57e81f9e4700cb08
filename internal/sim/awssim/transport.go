package awssim

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// The .invalid domain never resolves, so a client without our transport reaches nothing.
const endpointHost = "awssim.invalid"

// Fault is what the Intercept hook does to a call. The zero value lets it through.
type Fault struct {
	Code    string // fail with this error code, without applying
	Message string // and these words
	Status  int    // the HTTP status to fail with; 500 alone is an internal error

	Hang      bool          // neither apply nor answer, until the caller gives up
	Reset     bool          // reset the connection without applying
	LoseReply bool          // apply, then reset the connection
	ApplyLate time.Duration // hang, then apply this long (2 s at most) after the caller gave up

	PauseBefore, PauseAfter time.Duration // freeze the caller: none of its calls leave or return
	KillBefore, KillAfter   bool          // end the caller: it makes no further call
}

// Intercept sets the hook that sees every call to every service before it is
// applied; nil removes it. The hook may call the Cloud, and runs concurrently.
func (c *Cloud) Intercept(hook func(Call) Fault) {
	c.mu.Lock()
	defer c.unlock()
	c.intercept = hook
}

// Config returns an SDK config whose calls stay in memory and are logged under
// caller. Its HTTPClient also serves response URLs, and refuses any other host.
func (c *Cloud) Config(caller string) aws.Config {
	life, kill := context.WithCancel(c.ctx)
	return (&process{c: c, name: caller, life: life, kill: kill}).config()
}

// ServeHTTP serves all services to other processes, whose access key id is their caller name.
func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	life, kill := context.WithCancel(c.ctx)
	defer kill()
	key, _, _ := credentialScope(r)
	reply, err := (&process{c: c, name: cmp.Or(key, "anonymous"), life: life, kill: kill}).exchange(r)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = w.Write(reply.Body.Bytes())
}

// process is a caller that can be frozen or killed.
type process struct {
	c           *Cloud
	name        string
	function    *function
	depth       int
	life        context.Context
	kill        context.CancelFunc
	frozenUntil time.Time
}

func (p *process) config() aws.Config {
	return aws.Config{
		Region: p.c.Region, BaseEndpoint: aws.String("https://" + endpointHost), HTTPClient: &http.Client{Transport: p},
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "test", SecretAccessKey: "test"}, nil
		}),
	}
}

// finalError tells the SDK not to retry.
type finalError string

func (e finalError) Error() string      { return string(e) }
func (finalError) RetryableError() bool { return false }
func (finalError) CanceledError() bool  { return true }

const errDead finalError = "awssim: the calling process has ended"

var errReset = &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}

func (p *process) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		defer func() { _ = r.Body.Close() }()
	}
	c := p.c
	c.mu.Lock()
	known := r.URL.Host == endpointHost || r.URL.Scheme == "https" && r.URL.Host == c.Bucket.host() || r.URL.Scheme+"://"+r.URL.Host == c.Bucket.base
	if !known {
		c.refused = append(c.refused, r.URL.String())
	}
	c.unlock()
	if !known {
		return nil, finalError(fmt.Sprintf("awssim: %s is outside the simulator", r.URL.Host))
	}
	reply, err := p.exchange(r)
	if err != nil {
		return nil, err
	}
	response := reply.Result()
	response.Request = r
	return response, nil
}

func (p *process) freeze(d time.Duration) {
	if d <= 0 {
		return
	}
	p.c.mu.Lock()
	defer p.c.unlock()
	if until := time.Now().Add(d); until.After(p.frozenUntil) {
		p.frozenUntil = until
	}
}

// thaw waits out any pause, whatever the call's own context says.
func (p *process) thaw() {
	for {
		p.c.mu.Lock()
		left := time.Until(p.frozenUntil)
		p.c.unlock()
		if left <= 0 || !p.c.sleep(p.life, left) {
			return
		}
	}
}

// resume waits out any pause, then says why the call cannot go on, if it cannot.
func (p *process) resume(ctx context.Context) error {
	p.thaw()
	if ended(p.life) != nil {
		return errDead
	}
	return ended(ctx)
}

// ended also reads the clock, since a deadline's timer may not have run yet at that instant.
func ended(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		<-ctx.Done()
	}
	return ctx.Err()
}

func (p *process) exchange(r *http.Request) (*httptest.ResponseRecorder, error) {
	c, ctx := p.c, r.Context()
	req, err := parseRequest(p, r)
	if err != nil {
		return nil, err
	}
	if err := p.resume(ctx); err != nil {
		return nil, err
	}
	req.Time = time.Now()
	c.mu.Lock()
	hook, leg := c.intercept, c.behaviour.latency()/4
	var work time.Duration
	if req.Operation == "GetAccountAuthorizationDetails" {
		work = c.behaviour.AuthorizationDetailsTime
	}
	c.unlock()
	there, back := leg+c.upTo(req.Call, "there", leg), work+leg+c.upTo(req.Call, "back", leg)

	// The hook runs after the outward leg, when no two calls share an instant.
	c.sleep(ctx, there)
	if err := p.resume(ctx); err != nil {
		return nil, err
	}
	var fault Fault
	if hook != nil {
		fault = hook(req.Call)
	}
	if fault.KillBefore {
		p.kill()
	}
	if fault.PauseBefore > 0 {
		p.freeze(fault.PauseBefore)
		p.thaw()
		c.sleep(ctx, there)
	}
	if err := p.resume(ctx); err != nil {
		c.log(req, "never sent")
		return nil, err
	}
	reply, err := p.apply(ctx, req, fault)
	if fault.KillAfter {
		p.kill()
	}
	p.freeze(fault.PauseAfter)
	c.sleep(ctx, back)
	if gone := p.resume(ctx); gone != nil {
		return nil, gone
	}
	return reply, err
}

func (p *process) apply(ctx context.Context, req *request, fault Fault) (*httptest.ResponseRecorder, error) {
	c := p.c
	switch {
	case fault.Code != "" || fault.Status != 0:
		code := cmp.Or(fault.Code, map[string]string{"iam": "ServiceFailure", "sso": "InternalServerException", "identitystore": "InternalServerException",
			"organizations": "ServiceException", "dynamodb": "InternalServerError", "lambda": "ServiceException"}[req.Service], "InternalError")
		c.log(req, code)
		return req.errorReply(&Error{Code: code, Message: cmp.Or(fault.Message, "Injected fault.")}, fault.Status), nil
	case fault.Reset:
		c.log(req, "reset")
		return nil, errReset
	case fault.Hang || fault.ApplyLate > 0:
		select {
		case <-ctx.Done():
		case <-p.life.Done():
		}
		if fault.Hang {
			c.log(req, "hung")
			return nil, errReset
		}
		c.mu.Lock()
		defer c.unlock()
		c.spawn(func() {
			if c.sleep(c.ctx, min(fault.ApplyLate, 2*time.Second)) {
				_, outcome := c.serve(req)
				c.log(req, outcome+", applied late")
			}
		})
		return nil, errReset
	}
	reply, outcome := c.serve(req)
	if fault.LoseReply {
		c.log(req, outcome+", reply lost")
		return nil, errReset
	}
	c.log(req, outcome)
	return reply, nil
}

func (c *Cloud) log(req *request, outcome string) {
	c.mu.Lock()
	defer c.unlock()
	call := req.Call
	call.Outcome = outcome
	c.calls = append(c.calls, call)
	c.counts[[3]string{call.Service, call.Operation, outcome}]++
}

func credentialScope(r *http.Request) (key, region, service string) {
	_, scope, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
	if parts := strings.SplitN(scope, "/", 5); len(parts) == 5 {
		return parts[0], parts[2], parts[3]
	}
	return "", "", ""
}
