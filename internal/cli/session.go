package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/cli/command"
	"github.com/policylatch/policylatch/internal/cli/installs"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/engine/drift"
	"github.com/policylatch/policylatch/internal/engine/provider"
)

const (
	tableVariable    = "POLICYLATCH_TABLE"
	policiesVariable = "POLICYLATCH_ALLOWED_POLICIES"
	removalsVariable = "POLICYLATCH_ALLOWED_REMOVALS"
)

// session is one command's connection to an install.
type session struct {
	*console
	aws      aws.Config
	provider *provider.Provider
	scanner  *drift.Scanner
	// tableOnly says that the settings are not the deployed function's.
	tableOnly bool
	// operator is the caller's ARN, once it is about to change something.
	operator string
}

// bounded turns work that calls AWS into a command's RunE. It ends the work at
// --timeout, and words an interruption or a failed service in one line.
func (o *options) bounded(work func(context.Context, *console, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		ctx, cancel := context.WithTimeout(cmd.Context(), o.timeout)
		defer cancel()
		c := newConsole(cmd, o.output == "json")
		err := work(ctx, c, args)
		c.clearProgress()
		if failure, ok := errors.AsType[*callFailure](err); ok {
			return failure
		}
		switch _, allSaid := errors.AsType[command.Exit](err); {
		case err == nil || allSaid:
		case cmd.Context().Err() != nil:
			return errors.New("interrupted")
		case ctx.Err() != nil:
			return fmt.Errorf("not finished after %s; raise --timeout", o.timeout)
		}
		return err
	}
}

// online is bounded for work that needs an install.
func (o *options) online(work func(context.Context, *session, []string) error) func(*cobra.Command, []string) error {
	return o.bounded(func(ctx context.Context, c *console, args []string) error {
		cfg, err := o.loadAWS(ctx, c, o.givenTable())
		if err != nil {
			return err
		}
		s := &session{console: c, aws: cfg}
		if err := s.findInstall(ctx, o.givenTable()); err != nil {
			return err
		}
		return work(ctx, s, args)
	})
}

func (o *options) givenTable() string { return cmp.Or(o.table, os.Getenv(tableVariable)) }

// findInstall takes the settings from the deployed function, or from the environment if it is given a table.
func (s *session) findInstall(ctx context.Context, table string) (err error) {
	environment := attach.Getenv(os.LookupEnv)
	getenv := func(name string) string {
		switch name {
		case tableVariable:
			return table
		case removalsVariable:
			return cmp.Or(environment(name), "none")
		}
		return environment(name)
	}
	if s.tableOnly = table != ""; !s.tableOnly {
		if getenv, err = s.functionSettings(ctx); err != nil {
			return err
		}
	}
	if s.provider, err = provider.New(s.aws, getenv); err != nil {
		return err
	}
	s.newScanner()
	return nil
}

// newScanner forgets what the last scan read.
func (s *session) newScanner() {
	s.scanner = drift.New(s.provider)
	s.scanner.Progress, s.scanner.Denied = s.stage, denied
}

// loadConfig is a variable so that a test in virtual time can keep the calls in memory.
var loadConfig = config.LoadDefaultConfig

func (o *options) loadAWS(ctx context.Context, c *console, table string) (aws.Config, error) {
	cfg, err := loadConfig(ctx, config.WithSharedConfigProfile(o.profile), config.WithRegion(o.region),
		config.WithAssumeRoleCredentialOptions(func(role *stscreds.AssumeRoleOptions) {
			role.TokenProvider = func() (string, error) { return c.ask(ctx, "MFA code: ") }
		}))
	if err != nil {
		return cfg, fmt.Errorf("the AWS configuration cannot be used: %w", err)
	}
	if _, err := cfg.Credentials.Retrieve(ctx); err != nil {
		return cfg, fmt.Errorf("no AWS credentials; sign in, or give --profile (%w)", err)
	}
	if parsed, err := arn.Parse(table); err == nil && cfg.Region == "" {
		cfg.Region = parsed.Region
	}
	if cfg.Region == "" {
		return cfg, errors.New("no AWS region; give --region, or set AWS_REGION")
	}
	cfg.APIOptions = append(cfg.APIOptions, newPatience().install)
	return cfg, nil
}

// functionSettings reads the deployed function's environment.
func (s *session) functionSettings(ctx context.Context) (func(string) string, error) {
	install, err := installs.Read(ctx, s.aws, s.aws.Region)
	if errors.Is(err, installs.ErrNone) {
		err = fmt.Errorf("%w; give the --region or --profile of its install, or --table", err)
	}
	return install.Getenv, err
}

// keepToFunctionLimits holds a command to the function's allow-lists even when it
// was given the table. A list that the environment states takes their place.
func (s *session) keepToFunctionLimits(ctx context.Context) error {
	if !s.tableOnly || os.Getenv(policiesVariable) != "" {
		return nil
	}
	getenv, err := s.functionSettings(ctx)
	if errors.Is(err, installs.ErrNone) {
		return fmt.Errorf("%w %s in %s to say what may be granted; give the --region of its install, or set %s",
			installs.ErrNone, installs.Function, s.aws.Region, policiesVariable)
	}
	if err != nil {
		return err
	}
	environment := attach.Getenv(os.LookupEnv)
	limits, err := attach.ReadLimits(func(name string) string { return cmp.Or(environment(name), getenv(name)) })
	limits.Removals = s.provider.Limits.Removals
	s.provider.Limits = limits
	return err
}

// caller asks STS whose credentials the session has.
func (s *session) caller(ctx context.Context) (*sts.GetCallerIdentityOutput, error) {
	caller, err := sts.NewFromConfig(retry.Configure(s.aws)).GetCallerIdentity(ctx, nil)
	if err != nil {
		return nil, fmt.Errorf("STS could not say whose credentials these are: %w", err)
	}
	return caller, nil
}
