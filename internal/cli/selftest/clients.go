package selftest

import (
	"fmt"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin"

	"github.com/policylatch/policylatch/internal/aws/retry"
)

// clients are the clients and options that a run and a clean-up share.
type clients struct {
	cfg     aws.Config
	options Options
	iam     *iam.Client
	sso     *ssoadmin.Client

	mu sync.Mutex
	// stacks are all that may exist. Each is added before the call that creates it.
	stacks []*stack
}

func newClients(cfg aws.Config, options Options) *clients {
	cfg = retry.Configure(cfg)
	return &clients{cfg: cfg, options: options, iam: iam.NewFromConfig(cfg)}
}

func (s *clients) cloudFormation(region string) *cloudformation.Client {
	return cloudformation.NewFromConfig(s.cfg, func(o *cloudformation.Options) { o.Region = region })
}

func (s *clients) progress(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.options.Progress != nil {
		s.options.Progress(fmt.Sprintf(format, args...))
	}
}
