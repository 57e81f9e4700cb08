// Package installs finds where policylatch is deployed in an account, and reads
// each install's settings from its function, without invoking it.
package installs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/attach"
)

// The names that every install gives its functions.
const (
	Function          = "policylatch"
	OnFailureFunction = "policylatch-on-failure"
)

// FirstVersion stands for the first release, whose functions state neither their version nor their format.
const FirstVersion = "0.1.0"

// ErrNone says that a region has no such function.
var ErrNone = errors.New("there is no function")

// Install is what a deployed function's configuration says.
type Install struct {
	Partition, Account, Region string
	// ARN is the function's, and so the ServiceToken.
	ARN     string
	Version string
	// Format is that of the table's items which the function writes, or 0 if it states something else than a number.
	Format int
	// TableARN is an ARN even where the function has only the table's name.
	TableARN  string
	Variables map[string]string
	Timeout   time.Duration
	// Trouble is Lambda's word on a function that cannot run or whose last update failed, or "".
	Trouble string
}

// Read reads the main function in a region. Like all of this package, it expects
// a configuration that has not been through retry.Configure.
func Read(ctx context.Context, cfg aws.Config, region string) (Install, error) {
	return ReadFunction(ctx, cfg, region, Function)
}

// ReadFunction reads either of an install's functions.
func ReadFunction(ctx context.Context, cfg aws.Config, region, name string) (Install, error) {
	client := lambda.NewFromConfig(retry.Configure(cfg), func(o *lambda.Options) { o.Region = region })
	out, err := client.GetFunctionConfiguration(ctx, &lambda.GetFunctionConfigurationInput{FunctionName: &name})
	switch {
	case retry.Code(err) == "ResourceNotFoundException":
		return Install{}, fmt.Errorf("%w %s in %s", ErrNone, name, region)
	case err != nil:
		return Install{}, fmt.Errorf("function %s in %s could not be read: %w", name, region, err)
	case out.Environment != nil && out.Environment.Error != nil:
		return Install{}, fmt.Errorf("the settings of function %s in %s could not be read: %s", name, region, aws.ToString(out.Environment.Error.Message))
	case out.Environment == nil || strings.TrimSpace(out.Environment.Variables["POLICYLATCH_TABLE"]) == "":
		return Install{}, fmt.Errorf("function %s in %s has no POLICYLATCH_TABLE; deploy it from template.yaml", name, region)
	}
	where, err := arn.Parse(aws.ToString(out.FunctionArn))
	if err != nil {
		return Install{}, fmt.Errorf("function %s in %s has no ARN: %w", name, region, err)
	}
	variables := out.Environment.Variables
	in := Install{
		Partition: where.Partition, Account: where.AccountID, Region: region, ARN: where.String(),
		Version: cmp.Or(variables["POLICYLATCH_VERSION"], FirstVersion), TableARN: strings.TrimSpace(variables["POLICYLATCH_TABLE"]),
		Variables: variables, Timeout: time.Duration(aws.ToInt32(out.Timeout)) * time.Second,
	}
	in.Format, _ = strconv.Atoi(cmp.Or(variables["POLICYLATCH_FORMAT"], "1")) // See Install.Format.
	if !arn.IsARN(in.TableARN) {
		in.TableARN = in.TableIn(region, in.TableARN)
	}
	if out.State == "Failed" {
		in.Trouble = cmp.Or(aws.ToString(out.StateReason), "its state is Failed")
	} else if out.LastUpdateStatus == "Failed" {
		in.Trouble = cmp.Or(aws.ToString(out.LastUpdateStatusReason), "its last update failed")
	}
	return in, nil
}

// TableIn is the ARN that a table of this account has in a region.
func (in Install) TableIn(region, name string) string {
	return arn.ARN{Partition: in.Partition, Service: "dynamodb", Region: region, AccountID: in.Account, Resource: "table/" + name}.String()
}

// Getenv reads a variable as the function does.
func (in Install) Getenv(name string) string {
	return attach.Getenv(func(name string) (string, bool) {
		value, set := in.Variables[name]
		return value, set
	})(name)
}

// IdentityCenterRegion is where the function looks for permission sets, or "" if they are switched off.
func (in Install) IdentityCenterRegion() string {
	if region := strings.TrimSpace(in.Variables["POLICYLATCH_IDENTITY_CENTER_REGION"]); region != "none" {
		return cmp.Or(region, in.Region)
	}
	return ""
}
