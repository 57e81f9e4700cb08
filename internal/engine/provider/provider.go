// Package provider builds, from the POLICYLATCH_* settings, the clients and
// stores that the function and the operator's command share.
package provider

import (
	"errors"
	"log/slog"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin"

	"github.com/policylatch/policylatch/internal/aws/iamtarget"
	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/aws/ssotarget"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/engine/round"
	"github.com/policylatch/policylatch/lockddb"
)

// Provider is one install's settings and clients. The clients retry by themselves.
type Provider struct {
	Table  string
	Limits attach.Limits
	// IdentityCenterOff says that permission sets are out of reach.
	IdentityCenterOff bool

	DynamoDB       *dynamodb.Client
	IAM            *iam.Client
	SSO            *ssoadmin.Client
	CloudFormation *cloudformation.Client

	Ledgers  *ledger.Store
	Adapters targets.Adapters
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
	p.DynamoDB = dynamodb.NewFromConfig(cfg, func(o *dynamodb.Options) {
		if parsed, err := arn.Parse(table); err == nil {
			o.Region = parsed.Region
		}
	})

	locker, err := lockddb.New(p.DynamoDB, lockddb.Config{Table: table})
	if err != nil {
		return nil, err
	}
	p.Ledgers = &ledger.Store{Table: table, Client: p.DynamoDB, Locker: locker}
	principals := iamtarget.Adapter{Client: p.IAM}
	p.Adapters = targets.Adapters{
		attach.Role: principals, attach.User: principals, attach.Group: principals,
		attach.PermissionSet: ssotarget.Adapter{Client: p.SSO},
	}
	return p, nil
}

// Rounds returns an engine that holds locks under the given name.
func (p *Provider) Rounds(holder string, log *slog.Logger) *round.Engine {
	return &round.Engine{Store: p.Ledgers, Adapters: p.Adapters, Limits: p.Limits, Holder: holder, Log: log}
}
