package main

import (
	"context"
	"io"
	"net/http/httptest"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/test/cost"
)

// pool runs a binary as Lambda does: an event goes to an idle process, or else
// to a new one. Queueing, retries and self-invocation are the simulator's.
type pool struct {
	ctx    context.Context
	binary string
	bucket *httptest.Server

	mu     sync.Mutex
	idle   []*sandbox
	memory int
}

// hosts returns a cost.Lab's NewHost for a binary. Its processes end with ctx at the latest.
func hosts(ctx context.Context, binary string) func(*awssim.Cloud) (cost.Host, error) {
	return func(cloud *awssim.Cloud) (cost.Host, error) {
		p := &pool{ctx: ctx, binary: binary, bucket: httptest.NewServer(cloud)}
		cloud.Bucket.SetBaseURL(p.bucket.URL)
		return p, nil
	}
}

func (p *pool) Handler(config aws.Config, getenv func(string) string, logs io.Writer) awssim.Handler {
	return awssim.HandlerFunc(func(ctx context.Context, payload []byte) (reply []byte, err error) {
		s := p.takeIdle()
		if s == nil {
			if s, err = startSandbox(p.ctx, p.binary, getenv, logs); err != nil {
				return nil, err
			}
		}
		reply, err = s.invoke(ctx, config, payload)
		memory, gone := s.peakMemory()
		if err != nil || gone != nil {
			s.stop()
			return reply, err
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.idle, p.memory = append(p.idle, s), max(p.memory, memory)
		return reply, nil
	})
}

func (p *pool) takeIdle() *sandbox {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	s := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return s
}

func (p *pool) PeakMemory() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.memory
}

// Close follows the cloud's, which has ended every invocation.
func (p *pool) Close() {
	for s := p.takeIdle(); s != nil; s = p.takeIdle() {
		s.stop()
	}
	p.bucket.Close()
}
