// Package session runs a subcommand that calls AWS. It gives the subcommand its
// terminal and its clients, and turns its Result into output and an exit code.
package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/aws/refusal"
	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/cli/command"
	"github.com/policylatch/policylatch/internal/cli/terminal"
	"github.com/policylatch/policylatch/internal/engine/drift"
	"github.com/policylatch/policylatch/internal/engine/provider"
)

// A bulk read may take long to answer, but a connection is made quickly or not at all.
const (
	connectTimeout = 4 * time.Second
	answerTimeout  = time.Minute
)

// Flags are the global flags.
type Flags struct {
	// Profiles are all that were given. Most commands use only the last, Profile.
	Profiles                       []string
	Profile, Table, Format, region string
	timeout                        time.Duration
}

// AddFlags gives the root command the global flags.
func AddFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringArray("profile", nil, "the AWS `profile` to use")
	flags.String("region", "", "the region where policylatch is deployed")
	flags.String("table", "", "the table's name or ARN (default: $POLICYLATCH_TABLE, or else the deployed function's)")
	flags.StringP("output", "o", "", "text or json, unless the command names other formats")
	flags.Duration("timeout", time.Hour, "give up on AWS after this long")
}

// ReadFlags checks the global flags against the command that is about to run.
func ReadFlags(cmd *cobra.Command) (Flags, error) {
	f := Flags{Table: cmd.Flag("table").Value.String(), region: cmd.Flag("region").Value.String(), Format: command.Format(cmd)}
	f.Profiles, _ = cmd.Flags().GetStringArray("profile") // It fails only for a flag that does not exist.
	if len(f.Profiles) > 0 {
		f.Profile = f.Profiles[len(f.Profiles)-1]
	}
	if formats := command.Formats(cmd); !slices.Contains(formats, f.Format) {
		return f, fmt.Errorf("--output is %q; give %s", f.Format, strings.Join(formats, " or "))
	}
	if f.timeout, _ = cmd.Flags().GetDuration("timeout"); f.timeout <= 0 {
		return f, fmt.Errorf("--timeout is %s; give a positive time, such as 10m", f.timeout)
	}
	return f, nil
}

func (f Flags) table() string { return cmp.Or(f.Table, os.Getenv(tableVariable)) }

// Session is one command's connection to an account.
type Session struct {
	*terminal.Console
	Flags
	// AWS has not been through retry.Configure.
	AWS aws.Config
	// Provider and Scanner are nil without an install.
	Provider *provider.Provider
	Scanner  *drift.Scanner
	// TableOnly says that the settings are not the deployed function's.
	TableOnly bool
}

// Work is a subcommand. It may return what it found so far together with an error.
type Work func(ctx context.Context, s *Session, args []string) (Result, error)

// Run makes a command's RunE of work, which connects by Install or OpenAccount. It
// ends the work at --timeout, and words an interruption or a failed service in one line.
func Run(work Work) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		flags, err := ReadFlags(cmd)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(retry.WithAttemptTimeout(cmd.Context(), answerTimeout), flags.timeout)
		defer cancel()
		s := &Session{Console: terminal.NewConsole(cmd, flags.Format == "json"), Flags: flags}
		result, err := work(ctx, s, args)
		err = s.conclude(result, err)
		if failure, ok := errors.AsType[*refusal.Failure](err); ok {
			return failure
		}
		switch _, allSaid := errors.AsType[command.Exit](err); {
		case err == nil || allSaid:
		case cmd.Context().Err() != nil:
			return errors.New("interrupted")
		case ctx.Err() != nil:
			return fmt.Errorf("not finished after %s; raise --timeout", flags.timeout)
		}
		return err
	}
}

// Online is Run for work that needs an install's table.
func Online(work Work) func(*cobra.Command, []string) error {
	return Run(func(ctx context.Context, s *Session, args []string) (Result, error) {
		if err := s.connect(ctx, s.table()); err != nil {
			return Result{}, err
		}
		if err := s.findInstall(ctx); err != nil {
			return Result{}, s.adviseRegion(ctx, err, "--table")
		}
		return work(ctx, s, args)
	})
}

type configKey struct{}

// WithConfig has commands use cfg in place of the user's AWS configuration, so
// that a test in virtual time can keep the calls in memory.
func WithConfig(ctx context.Context, cfg aws.Config) context.Context {
	return context.WithValue(ctx, configKey{}, cfg)
}

// connect loads the AWS configuration. A table's ARN stands in for a missing region.
func (s *Session) connect(ctx context.Context, table string) (err error) {
	cfg, given := ctx.Value(configKey{}).(aws.Config)
	if !given {
		cfg, err = config.LoadDefaultConfig(ctx, config.WithSharedConfigProfile(s.Profile), config.WithRegion(s.region),
			config.WithHTTPClient(awshttp.NewBuildableClient().WithDialerOptions(func(d *net.Dialer) { d.Timeout = connectTimeout })),
			config.WithAssumeRoleCredentialOptions(func(role *stscreds.AssumeRoleOptions) {
				role.TokenProvider = func() (string, error) { return s.Ask(ctx, "MFA code: ") }
			}))
	}
	if err != nil {
		return fmt.Errorf("the AWS configuration cannot be used: %w", err)
	}
	if _, err := cfg.Credentials.Retrieve(ctx); err != nil {
		return fmt.Errorf("no AWS credentials; sign in, or give --profile (%w)", err)
	}
	if parsed, err := arn.Parse(table); err == nil && cfg.Region == "" {
		cfg.Region = parsed.Region
	}
	if cfg.Region == "" {
		return errors.New("no AWS region; give --region, or set AWS_REGION")
	}
	cfg.APIOptions = append(cfg.APIOptions, (&failFast{outages: map[string]time.Time{}}).install)
	s.AWS, s.Region = cfg, cfg.Region
	return nil
}
