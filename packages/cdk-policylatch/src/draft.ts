import { Annotations, ArnFormat, CfnDeletionPolicy, type CfnResource, CustomResource, Duration, Stack } from "aws-cdk-lib";
import type { IRole } from "aws-cdk-lib/aws-iam";
import { CfnPermissionSet } from "aws-cdk-lib/aws-sso";
import { type Construct, Dependable } from "constructs";

import type { ExclusiveOptions, PermissionSetOptions, PolicyReference } from "./options";
import { checkResource, type Values } from "./rules";

export const RESOURCE_TYPES = [
  "Custom::RolePolicyAttachment",
  "Custom::UserPolicyAttachment",
  "Custom::GroupPolicyAttachment",
  "Custom::PolicyAttachment",
  "Custom::PermissionSetPolicyAttachment",
  "Custom::PermissionsBoundaryAttachment",
  "Custom::ForceDetach",
] as const;

/**
 * Gathers a custom resource's properties, and the faults in its props, until `build` adds it.
 *
 * Its methods also take a required prop that is missing, which plain JavaScript
 * lets through, and report it at synthesis as the Go constructs do.
 */
export class Draft {
  private readonly properties: Values = {};
  private readonly faults: string[] = [];

  constructor(
    private readonly construct: Construct,
    private readonly resourceType: (typeof RESOURCE_TYPES)[number],
    private readonly options: ExclusiveOptions,
  ) {
    this.set("IfAlreadyAttached", options.ifAlreadyAttached, String);
    this.set("Exclusive", options.exclusive);
    this.setList("Except", options.except, String);
    this.set("MaxRemovals", options.maxRemovals);
    this.set("SettleSeconds", options.settleTime, (time) => time.toSeconds());
    this.set("Trigger", options.trigger);
  }

  public set<T>(property: string, prop: T | undefined, value: (prop: T) => unknown = (same) => same): void {
    if (isGiven(prop)) {
      this.properties[property] = value(prop);
    }
  }

  public setList<T>(property: string, prop: T[] | undefined, value: (item: T) => unknown): void {
    this.set(property, prop, (items) => {
      for (const [index, item] of items.entries()) {
        if (!isGiven(item)) {
          this.faults.push(`${property} has nil at index ${index}. Remove it.`);
        }
      }
      return items.filter(isGiven).map(value);
    });
  }

  public require(name: string, prop: unknown): void {
    if (!isGiven(prop)) {
      this.faults.push(`${name} is missing. Set it; what is imported will do.`);
    }
  }

  /**
   * Refuses an immutable role. The CDK does not export that class; it shows
   * itself by standing in, as a dependency, for the role that it wraps.
   */
  public readonly roleName = (role: IRole): string => {
    if (Dependable.of(role).dependencyRoots.some((root) => root.node.path !== role.node.path)) {
      this.faults.push(
        `Role ${role.node.path} is immutable: it was imported with Mutable false or from another account, or made by WithoutPolicyUpdates. ` +
          "Give a mutable role of this stack's account.",
      );
    }
    return role.roleName;
  };

  public setPermissionSet(props: PermissionSetOptions): void {
    if (props.permissionSet && isGiven(props.permissionSetArn ?? props.permissionSetName)) {
      this.faults.push("PermissionSet cannot go with PermissionSetArn or PermissionSetName. Give one of the three.");
    }
    this.set("PermissionSetArn", props.permissionSet?.attrPermissionSetArn ?? props.permissionSetArn);
    this.set("PermissionSetName", props.permissionSetName);
    this.set("InstanceArn", props.instanceArn);
    this.set("Provision", props.provision);
  }

  /**
   * Warns if the app also defines the target permission set, in a way that fights
   * the construct. It looks at synthesis, when both are complete.
   */
  public warnOfNativeSet(property: string, fights: (native: CfnPermissionSet) => boolean): void {
    if (!this.onPermissionSet) {
      return;
    }
    const isTarget = (native: CfnPermissionSet) =>
      this.properties.PermissionSetArn === native.attrPermissionSetArn || this.properties.PermissionSetName === native.name;
    const validate = () => {
      for (const node of this.construct.node.root.node.findAll()) {
        if (node instanceof CfnPermissionSet && isTarget(node) && fights(node)) {
          Annotations.of(this.construct).addWarningV2(
            "policylatch:nativePermissionSet",
            `Permission set ${node.node.path} has its own ${property}, so an update of it removes what this construct attaches. Declare those here instead.`,
          );
        }
      }
      return [];
    };
    this.construct.node.addValidation({ validate });
  }

  /** Adds the custom resource to the construct. Synthesis fails if it has faults. */
  public build(): CustomResource {
    const stack = Stack.of(this.construct);
    const resource = new CustomResource(this.construct, "Resource", {
      resourceType: this.resourceType,
      // By name, not by reference: a ServiceToken can never change, and an export would pin the provider's stack.
      serviceToken: stack.formatArn({
        service: "lambda",
        resource: "function",
        resourceName: "policylatch",
        arnFormat: ArnFormat.COLON_RESOURCE_NAME,
      }),
      serviceTimeout: this.options.serviceTimeout ?? Duration.minutes(this.onPermissionSet ? 30 : 15),
      properties: this.properties,
    });
    if (this.options.provider) {
      resource.node.addDependency(this.options.provider);
    }
    const validate = () => {
      this.warnOfRetainedReplacement(resource.node.defaultChild as CfnResource);
      return this.faults.length > 0 ? this.faults : checkResource(this.resourceType, this.properties, stack);
    };
    this.construct.node.addValidation({ validate });
    return resource;
  }

  private warnOfRetainedReplacement(resource: CfnResource): void {
    if (resource.cfnOptions.updateReplacePolicy === CfnDeletionPolicy.RETAIN) {
      Annotations.of(this.construct).addWarningV2(
        "policylatch:updateReplacePolicy",
        "UpdateReplacePolicy is Retain, so when an update replaces this resource CloudFormation sends no Delete for the old one, " +
          "and its policies stay attached and claimed. Set UpdateReplacePolicy to Delete; " +
          "DeletionPolicy alone keeps the policies when the resource is removed.",
      );
    }
  }

  private get onPermissionSet(): boolean {
    return "PermissionSetArn" in this.properties || "PermissionSetName" in this.properties;
  }
}

export function referenceValue({ name = "", path }: Partial<PolicyReference>): Values {
  return { Name: name, Path: path };
}

function isGiven<T>(value: T | null | undefined): value is T {
  return value !== undefined && value !== null;
}
