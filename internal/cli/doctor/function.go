package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/cli/installs"
)

const (
	// longestWait is how many seconds CloudFormation waits for an answer at most.
	longestWait = 3600
	// lowConcurrency is what AWS gives a new account.
	lowConcurrency = 10
)

var functions = []string{installs.Function, installs.OnFailureFunction}

func (e *examination) lambda() *lambda.Client { return lambda.NewFromConfig(e.retrying) }

func notFound(err error) bool { return retry.Code(err) == "ResourceNotFoundException" }

func (e *examination) checkOnFailure(ctx context.Context) (results []Result, _ error) {
	want := strings.TrimSuffix(e.install.ARN, installs.Function) + installs.OnFailureFunction
	switch second, err := installs.ReadFunction(ctx, e.cfg, e.install.Region, installs.OnFailureFunction); {
	case errors.Is(err, installs.ErrNone):
		results = append(results, finding("There is no function %s, so an event that Lambda gives up on is never answered.", installs.OnFailureFunction).
			fix("Create it again with the main function's code, role and environment. A deploy does not notice a resource that was deleted by hand."))
	case err != nil:
		return nil, err
	case len(e.differences(second)) > 0:
		results = append(results, finding("Function %s differs from the main one in %s.", installs.OnFailureFunction, strings.Join(e.differences(second), ", ")).
			fix("Give both functions the same code and environment. Change these through the stack only."))
	}

	config, err := e.lambda().GetFunctionEventInvokeConfig(ctx, &lambda.GetFunctionEventInvokeConfigInput{FunctionName: aws.String(installs.Function)})
	if notFound(err) {
		config, err = &lambda.GetFunctionEventInvokeConfigOutput{}, nil
	}
	if err != nil {
		return results, err
	}
	put := fmt.Sprintf("aws lambda put-function-event-invoke-config --function-name %s --maximum-event-age-in-seconds 3300 --maximum-retry-attempts 2 "+
		"--destination-config 'OnFailure={Destination=%s}' --region %s", installs.Function, want, e.install.Region)
	switch to, age := config.DestinationConfig, aws.ToInt32(config.MaximumEventAgeInSeconds); {
	case to == nil || to.OnFailure == nil || strings.TrimSuffix(aws.ToString(to.OnFailure.Destination), ":$LATEST") != want:
		results = append(results, finding("The on-failure destination is not %s, so a stack waits out its timeout when Lambda gives up on an event.", installs.OnFailureFunction).fix("%s", put))
	case age == 0 || age >= longestWait:
		results = append(results, finding("Lambda keeps an event for longer than CloudFormation waits, so one that it gives up on is answered too late.").fix("%s", put))
	case config.MaximumRetryAttempts != nil && *config.MaximumRetryAttempts < 2:
		results = append(results, finding("Lambda makes fewer than two retries, so a crash can fail a deploy that a retry would finish.").fix("%s", put))
	}
	return orOK(results, "An event that Lambda gives up on goes to %s in time.", installs.OnFailureFunction), nil
}

func (e *examination) checkConcurrency(ctx context.Context) (results []Result, _ error) {
	var available *int32
	for _, name := range functions {
		out, err := e.lambda().GetFunctionConcurrency(ctx, &lambda.GetFunctionConcurrencyInput{FunctionName: &name})
		if notFound(err) {
			continue // That is the finding of checkOnFailure.
		}
		if err != nil {
			return results, err
		}
		reserved := out.ReservedConcurrentExecutions
		lift := fmt.Sprintf("aws lambda delete-function-concurrency --function-name %s --region %s", name, e.install.Region)
		switch {
		case reserved == nil:
		case *reserved == 0:
			results = append(results, finding("Function %s has a reserved concurrency of 0, so it never runs.", name).fix("%s", lift))
		case name == installs.Function && *reserved <= lowConcurrency:
			results = append(results, finding("Function %s has a reserved concurrency of %d. %s", name, *reserved, throttled).fix("%s", lift))
		}
		if name == installs.Function {
			available = reserved
		}
	}
	if available == nil {
		out, err := e.lambda().GetAccountSettings(ctx, &lambda.GetAccountSettingsInput{})
		if err != nil {
			return results, err
		}
		if out.AccountLimit == nil || out.AccountLimit.UnreservedConcurrentExecutions == nil {
			return results, errors.New("the account's concurrency is not in Lambda's answer")
		}
		if available = out.AccountLimit.UnreservedConcurrentExecutions; *available <= lowConcurrency {
			results = append(results, finding("The region's functions share a concurrency of %d. %s", *available, throttled).
				fix("Ask Service Quotas to raise Lambda's \"Concurrent executions\" in %s.", e.install.Region))
		}
	}
	return orOK(results, "The function may run %d times at once.", *available), nil
}

const throttled = "In a larger deploy, Lambda holds events back for up to minutes."

func (e *examination) checkRecursiveLoop(ctx context.Context) (results []Result, _ error) {
	for _, name := range functions {
		out, err := e.lambda().GetFunctionRecursionConfig(ctx, &lambda.GetFunctionRecursionConfigInput{FunctionName: &name})
		switch {
		case notFound(err):
			return results, impossible("There is no function " + name + ".")
		case err != nil:
			return results, err
		case out.RecursiveLoop != types.RecursiveLoopAllow:
			results = append(results, finding("Function %s does not have RecursiveLoop: Allow, so Lambda drops an event that has waited about 16 times.", name).
				fix("%s", e.restore("aws lambda put-function-recursion-config --function-name "+name+" --recursive-loop Allow")))
		}
	}
	return orOK(results, "Both functions have RecursiveLoop: Allow."), nil
}
