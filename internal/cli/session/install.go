package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/policylatch/policylatch/internal/aws/retry"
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

// findInstall takes the settings from the deployed function, or from the environment if it is given a table.
func (s *Session) findInstall(ctx context.Context) (err error) {
	table, environment := s.table(), attach.Getenv(os.LookupEnv)
	getenv := func(name string) string {
		switch name {
		case tableVariable:
			return table
		case removalsVariable:
			return cmp.Or(environment(name), "none")
		}
		return environment(name)
	}
	if s.TableOnly = table != ""; !s.TableOnly {
		install, err := installs.Read(ctx, s.AWS, s.AWS.Region)
		if err != nil {
			return err
		}
		getenv = install.Getenv
	}
	if s.Provider, err = provider.New(s.AWS, getenv); err != nil {
		return err
	}
	s.NewScanner()
	return nil
}

// NewScanner forgets what the last scan read.
func (s *Session) NewScanner() {
	s.Scanner = drift.New(s.Provider)
	s.Scanner.Progress = s.Progress
}

// Install connects and reads the deployed function, for a command that is about the install itself.
func (s *Session) Install(ctx context.Context) (installs.Install, error) {
	if s.Table != "" {
		return installs.Install{}, errors.New("this command takes the table from the deployed function; leave out --table, and give its --region")
	}
	if err := s.connect(ctx, ""); err != nil {
		return installs.Install{}, err
	}
	install, err := installs.Read(ctx, s.AWS, s.AWS.Region)
	return install, s.adviseRegion(ctx, err, "deploy it")
}

// adviseRegion adds to an error that says there is no install here, by naming a region that has one.
func (s *Session) adviseRegion(ctx context.Context, err error, otherwise string) error {
	if !errors.Is(err, installs.ErrNone) {
		return err
	}
	// This only improves the advice, so what it cannot see does not matter.
	if others, _ := (installs.Regions{}).Others(ctx, s.AWS); len(others) > 0 {
		return fmt.Errorf("%w, but %s has one; give --region %[2]s", err, others[0].Region)
	}
	return fmt.Errorf("%w; give the --region or --profile of its install, or %s", err, otherwise)
}

// KeepToFunctionLimits holds a command to the function's allow-lists even when it
// was given the table. A list that the environment states takes their place.
func (s *Session) KeepToFunctionLimits(ctx context.Context) error {
	if !s.TableOnly || os.Getenv(policiesVariable) != "" {
		return nil
	}
	install, err := installs.Read(ctx, s.AWS, s.AWS.Region)
	if errors.Is(err, installs.ErrNone) {
		return fmt.Errorf("%w %s in %s to say what may be granted; give the --region of its install, or set %s",
			installs.ErrNone, installs.Function, s.AWS.Region, policiesVariable)
	}
	if err != nil {
		return err
	}
	environment := attach.Getenv(os.LookupEnv)
	limits, err := attach.ReadLimits(func(name string) string { return cmp.Or(environment(name), install.Getenv(name)) })
	limits.Removals = s.Provider.Limits.Removals
	s.Provider.Limits = limits
	return err
}

// Caller asks STS whose credentials the session has.
func (s *Session) Caller(ctx context.Context) (*sts.GetCallerIdentityOutput, error) {
	caller, err := sts.NewFromConfig(retry.Configure(s.AWS)).GetCallerIdentity(ctx, nil)
	if err != nil {
		return nil, fmt.Errorf("STS could not say whose credentials these are: %w", err)
	}
	return caller, nil
}
