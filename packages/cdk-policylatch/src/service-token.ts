import { ArnFormat, Fn, Lazy, type Stack } from "aws-cdk-lib";
import { Construct } from "constructs";

/** The id of an empty construct that marks the stack which deploys a provider. The Go constructs use the same one. */
const PROVIDER_MARK = "PolicylatchProviderIsHere";

/**
 * Imports the provider's export, so that CloudFormation refuses to delete the provider while this stack needs it.
 *
 * A stack that is deployed together with the provider cannot, since the export does not exist until that deploy
 * ends. It names the function, which is the same ARN. That is decided at synthesis, so that the order in which
 * constructs were added does not matter.
 */
export function serviceToken(stack: Stack): string {
  return Lazy.uncachedString({
    produce: () =>
      topLevel(stack).node.tryFindChild(PROVIDER_MARK)
        ? stack.formatArn({ service: "lambda", resource: "function", resourceName: "policylatch", arnFormat: ArnFormat.COLON_RESOURCE_NAME })
        : Fn.importValue("policylatch-service-token"),
  });
}

export function markStackOfProvider(stack: Stack): void {
  new Construct(topLevel(stack), PROVIDER_MARK);
}

function topLevel(stack: Stack): Stack {
  return stack.nestedStackParent ? topLevel(stack.nestedStackParent) : stack;
}
