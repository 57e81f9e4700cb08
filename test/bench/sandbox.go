package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-lambda-go/lambdacontext"
	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/policylatch/policylatch/test/cost"
)

// awsEnvironment points a child at a loopback endpoint. Children inherit no
// variable of ours, so they can find no real account.
func awsEnvironment(endpoint string) []string {
	return []string{
		"AWS_ENDPOINT_URL=" + endpoint, "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_REGION=us-east-1",
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"CHECKPOINT_DISABLE=1", "SAM_CLI_TELEMETRY=0", "CDK_DISABLE_CLI_TELEMETRY=true",
	}
}

// sandbox is one process, and the loopback server that is its Lambda runtime API and its AWS.
type sandbox struct {
	server *httptest.Server
	pid    int
	kill   context.CancelFunc
	exited chan struct{}

	next    chan *invocation
	current atomic.Pointer[invocation]
}

type invocation struct {
	ctx     context.Context
	config  aws.Config
	payload []byte
	done    chan outcome
}

type outcome struct {
	reply []byte
	err   error
}

func startSandbox(ctx context.Context, binary string, getenv func(string) string, logs io.Writer) (*sandbox, error) {
	s := &sandbox{exited: make(chan struct{}), next: make(chan *invocation, 1)}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /2018-06-01/runtime/invocation/next", s.serveNext)
	routes.HandleFunc("POST /2018-06-01/runtime/invocation/{id}/{result}", s.serveResult)
	routes.HandleFunc("/", s.serveAWS)
	s.server = httptest.NewServer(routes)

	ctx, s.kill = context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, binary)
	cmd.Stdout, cmd.Stderr = logs, logs
	cmd.Env = append(awsEnvironment(s.server.URL),
		"AWS_LAMBDA_RUNTIME_API="+s.server.Listener.Addr().String(),
		"POLICYLATCH_TABLE="+getenv("POLICYLATCH_TABLE"), "POLICYLATCH_QUEUE="+getenv("POLICYLATCH_QUEUE"), "POLICYLATCH_RESPONSE_HOSTS=127.0.0.1",
		"GOMAXPROCS=2", // what a small Lambda function sees
	)
	for name, value := range cost.Environment {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	if err := cmd.Start(); err != nil {
		s.kill()
		s.server.Close()
		return nil, err
	}
	s.pid = cmd.Process.Pid
	go func() {
		_ = cmd.Wait() // it only ever ends by failing or being killed
		close(s.exited)
	}()
	return s, nil
}

func (s *sandbox) stop() {
	s.kill()
	<-s.exited
	s.server.CloseClientConnections()
	s.server.Close()
}

func (s *sandbox) invoke(ctx context.Context, config aws.Config, payload []byte) ([]byte, error) {
	in := &invocation{ctx: ctx, config: config, payload: payload, done: make(chan outcome, 1)}
	s.current.Store(in)
	s.next <- in
	select {
	case result := <-in.done:
		return result.reply, result.err
	case <-s.exited:
		return nil, errors.New("the process exited")
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *sandbox) serveNext(w http.ResponseWriter, r *http.Request) {
	select {
	case in := <-s.next:
		lambda, _ := lambdacontext.FromContext(in.ctx)
		deadline, _ := in.ctx.Deadline()
		w.Header().Set("Lambda-Runtime-Aws-Request-Id", lambda.AwsRequestID)
		w.Header().Set("Lambda-Runtime-Invoked-Function-Arn", lambda.InvokedFunctionArn)
		w.Header().Set("Lambda-Runtime-Deadline-Ms", strconv.FormatInt(deadline.UnixMilli(), 10))
		_, _ = w.Write(in.payload)
	case <-r.Context().Done():
	}
}

func (s *sandbox) serveResult(w http.ResponseWriter, r *http.Request) {
	reply, err := io.ReadAll(r.Body)
	if r.PathValue("result") == "error" {
		err = fmt.Errorf("the function failed: %s", reply)
	}
	select {
	case s.current.Load().done <- outcome{reply, err}:
		w.WriteHeader(http.StatusAccepted)
	default:
		w.WriteHeader(http.StatusBadRequest)
	}
}

// serveAWS hands a call to the simulator as the running invocation's.
func (s *sandbox) serveAWS(w http.ResponseWriter, r *http.Request) {
	in := s.current.Load()
	if in == nil {
		http.Error(w, "no invocation is running", http.StatusServiceUnavailable)
		return
	}
	request, err := http.NewRequestWithContext(r.Context(), r.Method, *in.config.BaseEndpoint+r.RequestURI, r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	request.Header = r.Header
	response, err := in.config.HTTPClient.Do(request)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer response.Body.Close()
	maps.Copy(w.Header(), response.Header)
	w.WriteHeader(response.StatusCode)
	_, _ = io.Copy(w, response.Body)
}

// peakMemory is the process's largest resident size so far, in bytes.
func (s *sandbox) peakMemory() (int, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int
	_, err = fmt.Sscan(rest, &kibibytes)
	return kibibytes << 10, err
}
