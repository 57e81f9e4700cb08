package cdk

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"
)

const (
	tokenExport = "policylatch-service-token" //nolint:gosec // The name of an export, not a secret.
	// providerMark is the id of an empty construct that marks the stack which deploys a provider.
	// The jsii library uses the same one.
	providerMark = "PolicylatchProviderIsHere"
)

// serviceToken imports the provider's export, so that CloudFormation refuses to delete the provider
// while this stack needs it. A stack that is deployed together with the provider cannot, since the
// export does not exist until that deploy ends. It names the function, which is the same ARN.
func serviceToken(stack awscdk.Stack) *string {
	return awscdk.Lazy_UncachedString(&tokenProducer{stack}, nil)
}

// tokenProducer decides at synthesis, so that the order in which constructs were added does not matter.
type tokenProducer struct{ stack awscdk.Stack }

func (p *tokenProducer) Produce(awscdk.IResolveContext) *string {
	if topLevel(p.stack).Node().TryFindChild(new(providerMark)) == nil {
		return awscdk.Fn_ImportValue(new(tokenExport))
	}
	return p.stack.FormatArn(&awscdk.ArnComponents{
		Service: new("lambda"), Resource: new("function"), ResourceName: new(functionName),
		ArnFormat: awscdk.ArnFormat_COLON_RESOURCE_NAME,
	})
}

// exportServiceToken adds the provider's export, and marks the stack that cannot import it.
func exportServiceToken(provider *Provider) {
	awscdk.NewCfnOutput(provider, new("ServiceToken"), &awscdk.CfnOutputProps{
		Description: new("The ServiceToken of policylatch's custom resources"),
		Value:       provider.function.FunctionArn(),
		ExportName:  new(tokenExport),
	})
	constructs.NewConstruct(topLevel(awscdk.Stack_Of(provider)), new(providerMark))
}

func topLevel(stack awscdk.Stack) awscdk.Stack {
	for stack.NestedStackParent() != nil {
		stack = stack.NestedStackParent()
	}
	return stack
}
