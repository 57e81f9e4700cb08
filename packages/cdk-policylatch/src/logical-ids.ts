// The provider's resources have fixed names, so a new logical id would fail the deploy.
// They take the ids that the Go Provider gives them, which lets a stack move between languages.
import { type CfnElement, CfnResource, Stack } from "aws-cdk-lib";
import type { CfnInclude } from "aws-cdk-lib/cloudformation-include";
import { Construct } from "constructs";

/** The resources that Go wraps in a construct of their own. The others have the same path in both libraries. */
const WRAPPED = ["Function", "OnFailureFunction", "LogGroup", "Role", "Table"];

export function takeLogicalIdsOfGo(provider: Construct, template: CfnInclude): void {
  const placeAt = (element: CfnElement, parent: string, id: string) => {
    // The CDK makes an id only for an element in the tree, so one stands there for a moment.
    const standIn = new CfnResource(new Construct(provider, parent), id, { type: "StandIn" });
    element.overrideLogicalId(Stack.of(provider).getLogicalId(standIn));
    provider.node.tryRemoveChild(parent);
  };
  for (const id of WRAPPED.filter((id) => template.node.tryFindChild(id))) {
    placeAt(template.getResource(id), id, "Resource");
  }
  placeAt(template.getResource("FunctionEventInvokeConfig"), "EventInvokeConfig", "Default");
  placeAt(template.getOutput("ServiceToken"), "ServiceToken", "Default");
}
