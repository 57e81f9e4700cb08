// Package provider builds, from the POLICYLATCH_* settings, the clients and
// stores that the function and the operator's command share.
package provider

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/identitystore"
	"github.com/aws/aws-sdk-go-v2/service/organizations"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin"

	"github.com/policylatch/policylatch/internal/aws/assignments"
	"github.com/policylatch/policylatch/internal/aws/directory"
	"github.com/policylatch/policylatch/internal/aws/iamtarget"
	"github.com/policylatch/policylatch/internal/aws/organization"
	"github.com/policylatch/policylatch/internal/aws/queue"
	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/aws/ssotarget"
	"github.com/policylatch/policylatch/internal/aws/stacks"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/engine/round"
	"github.com/policylatch/policylatch/internal/spec/lookup"
	"github.com/policylatch/policylatch/internal/store/agenda"
	"github.com/policylatch/policylatch/internal/store/ledgers"
	"github.com/policylatch/policylatch/internal/store/records"
	"github.com/policylatch/policylatch/internal/store/rules"
	"github.com/policylatch/policylatch/lockddb"
)

// Provider is one install's settings and clients. The clients retry by themselves.
type Provider struct {
	Table  string
	Limits attach.Limits
	// IdentityCenterOff says that permission sets are out of reach.
	IdentityCenterOff bool
	// Scheduled says that a schedule starts passes.
	Scheduled bool

	DynamoDB       *dynamodb.Client
	IAM            *iam.Client
	SSO            *ssoadmin.Client
	CloudFormation *cloudformation.Client

	Ledgers  *ledgers.Store
	Records  *records.Store
	Rules    *rules.Store
	Agenda   *agenda.Store
	Adapters targets.Adapters

	Assignments  assignments.Adapter
	Directory    directory.Directory
	Organization *organization.Reader
	// Stacks is CloudFormation with a memory, for what one deploy's events all ask.
	Stacks stacks.Client
	// Queue is nil if events cannot park.
	Queue *queue.Queue
}

// New reads the settings. It makes no call.
func New(cfg aws.Config, getenv func(string) string) (*Provider, error) {
	table := strings.TrimSpace(getenv("POLICYLATCH_TABLE"))
	if table == "" {
		return nil, errors.New("POLICYLATCH_TABLE is not set; give it the table's name or ARN")
	}
	limits, err := attach.ReadLimits(getenv)
	if err != nil {
		return nil, err
	}
	cfg = retry.Configure(cfg)
	identityCenter := strings.TrimSpace(getenv("POLICYLATCH_IDENTITY_CENTER_REGION"))
	p := &Provider{Table: table, Limits: limits, IdentityCenterOff: identityCenter == "none"}
	p.IAM, p.CloudFormation = iam.NewFromConfig(cfg), cloudformation.NewFromConfig(cfg)
	p.SSO = ssoadmin.NewFromConfig(cfg, func(o *ssoadmin.Options) {
		if identityCenter != "" && !p.IdentityCenterOff {
			o.Region = identityCenter
		}
	})
	p.Assignments, p.Organization = assignments.Adapter{Client: p.SSO}, organization.New(organizations.NewFromConfig(cfg))
	p.Directory.Client = identitystore.NewFromConfig(cfg, func(o *identitystore.Options) { o.Region = p.SSO.Options().Region })
	schedule := strings.TrimSpace(getenv("POLICYLATCH_RECONCILE_SCHEDULE"))
	p.Scheduled = schedule != "" && schedule != "none"
	p.DynamoDB = dynamodb.NewFromConfig(cfg, func(o *dynamodb.Options) {
		if parsed, err := arn.Parse(table); err == nil {
			o.Region = parsed.Region
		}
	})

	locker, err := lockddb.New(p.DynamoDB, lockddb.Config{Table: table})
	if err != nil {
		return nil, err
	}
	p.Ledgers = &ledgers.Store{Table: table, Client: p.DynamoDB, Locker: locker}
	p.Rules, p.Agenda = &rules.Store{Table: table, Client: p.DynamoDB}, &agenda.Store{Table: table, Client: p.DynamoDB}
	p.Records, p.Stacks = &records.Store{Table: table, Client: p.DynamoDB}, stacks.Remembering(p.CloudFormation)
	if url := strings.TrimSpace(getenv("POLICYLATCH_QUEUE")); url != "" {
		p.Queue = &queue.Queue{Client: sqs.NewFromConfig(cfg), URL: url}
	}
	principals := iamtarget.Adapter{Client: p.IAM}
	p.Adapters = targets.Adapters{
		attach.Role: principals, attach.User: principals, attach.Group: principals,
		attach.PermissionSet: ssotarget.Adapter{Client: p.SSO},
	}
	return p, nil
}

// Rounds returns an engine that holds locks under the given name.
func (p *Provider) Rounds(holder string, log *slog.Logger) round.Engine {
	return round.Engine{Store: p.Ledgers, Adapters: p.Adapters, Limits: p.Limits, Holder: holder, Log: log}
}

// Resolver returns one that remembers its findings in the table. since is when the wait for a name to appear began.
func (p *Provider) Resolver(since time.Time) *lookup.Resolver {
	resolver := lookup.New(p.IAM, p.SSO, p.DynamoDB, p.Table, p.Ledgers.Locker)
	resolver.Since, resolver.Directory, resolver.Organization = since, p.Directory, p.Organization
	return resolver
}

// CheckTable refuses a table in another account. Its ledgers are keyed by names, so
// two accounts that shared it would take each other's roles for their own.
func (p *Provider) CheckTable(account attach.Account) error {
	if table, err := arn.Parse(p.Table); err == nil && table.AccountID != account.ID {
		return fmt.Errorf("POLICYLATCH_TABLE names a table in account %s, and each account needs its own; "+
			"set the provider's ExistingTable to a table in %s, or to none", table.AccountID, account.ID)
	}
	return nil
}
