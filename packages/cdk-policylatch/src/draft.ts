import { Annotations, CfnDeletionPolicy, type CfnResource, CustomResource, Duration, Resource, Stack } from "aws-cdk-lib";
import type { IGroup, IRole, IUser } from "aws-cdk-lib/aws-iam";
import { CfnPermissionSet } from "aws-cdk-lib/aws-sso";
import { type Construct, Dependable, type IConstruct } from "constructs";

import { spell } from "./messages";
import type { ExclusiveOptions, PermissionSetOptions, PolicyReference } from "./options";
import { checkTypes, DURATION, isGiven, listOf, type PropTypes, PROVIDER, TEXT } from "./prop-types";
import { checkResource, type Values } from "./rules";
import { serviceToken } from "./service-token";

export const RESOURCE_TYPES = [
  "Custom::RolePolicyAttachment",
  "Custom::UserPolicyAttachment",
  "Custom::GroupPolicyAttachment",
  "Custom::PolicyAttachment",
  "Custom::PermissionSetPolicyAttachment",
  "Custom::PermissionsBoundaryAttachment",
  "Custom::ForceDetach",
  "Custom::PermissionSetAssignment",
] as const;

/**
 * Gathers a custom resource's properties, and the faults in its props, until `build` adds it.
 *
 * Its methods also take a required prop that is missing, which plain JavaScript
 * lets through, and report it at synthesis as the Go constructs do.
 */
export class Draft<Props extends ExclusiveOptions> {
  private readonly properties: Values = {};
  private readonly faults: string[] = [];

  constructor(
    private readonly construct: Construct,
    private readonly resourceType: (typeof RESOURCE_TYPES)[number],
    private readonly options: Props,
    types: PropTypes<Props>,
  ) {
    checkTypes(construct, options, { ...types, except: listOf(TEXT), settleTime: DURATION, serviceTimeout: DURATION, provider: PROVIDER });
    this.set("IfAlreadyAttached", options.ifAlreadyAttached, String);
    this.set("Exclusive", options.exclusive);
    this.setList("Except", options.except, String);
    this.set("MaxRemovals", options.maxRemovals);
    this.set("AutoRepair", options.autoRepair);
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
          this.faults.push(`\`${property.replace("PolicyArns", "policies")}\` has no value at index ${index}. Remove that item.`);
        }
      }
      return items.filter(isGiven).map(value);
    });
  }

  public require(name: string, prop: unknown): void {
    if (!isGiven(prop)) {
      this.faults.push(`\`${name}\` is required. What is imported works too.`);
    }
  }

  public readonly role = (role: IRole): string => {
    if (isImmutable(role)) {
      this.faults.push(
        `The role ${JSON.stringify(role.node.path)} is immutable: ` +
          "it was imported with `mutable` false or from another account, or made by `withoutPolicyUpdates`. " +
          "Give a mutable role of this stack's account.",
      );
    }
    return this.principal(role, "role", role.roleName, role.roleArn);
  };

  public readonly user = (user: IUser): string => this.principal(user, "user", user.userName, user.userArn);

  public readonly group = (group: IGroup): string => this.principal(group, "group", group.groupName, group.groupArn);

  /**
   * What the function is told of a role, user or group. That is its ARN, whose account the function checks, unless the name
   * is sure to say the same. The CDK derives an import's name from its ARN, and from a token it takes the path instead.
   */
  private principal(principal: IConstruct, kind: string, name: string, arn: string): string {
    const { partition, account } = Stack.of(this.construct);
    const madeInThisAccount = Resource.isOwnedResource(principal) && Stack.of(principal).account === account;
    return madeInThisAccount || arn === `arn:${partition}:iam::${account}:${kind}/${name}` ? name : arn;
  }

  public setPermissionSet(props: PermissionSetOptions): void {
    if (props.permissionSet && isGiven(props.permissionSetArn ?? props.permissionSetName)) {
      this.faults.push("`permissionSet` cannot go with `permissionSetArn` or `permissionSetName`. Give one of the three.");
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
            `Permission set ${node.node.path} has its own ${spell(property)}, so an update of it removes what this construct attaches. Declare those here instead.`,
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
      serviceToken: serviceToken(stack),
      serviceTimeout: this.options.serviceTimeout ?? Duration.minutes(this.onPermissionSet ? 60 : 15),
      properties: this.properties,
    });
    if (this.options.provider) {
      resource.node.addDependency(this.options.provider);
    }
    const validate = () => {
      this.warnOfRetainedReplacement(resource.node.defaultChild as CfnResource);
      return (this.faults.length > 0 ? this.faults : checkResource(this.resourceType, this.properties, stack)).map(spell);
    };
    this.construct.node.addValidation({ validate });
    return resource;
  }

  private warnOfRetainedReplacement(resource: CfnResource): void {
    if (resource.cfnOptions.updateReplacePolicy === CfnDeletionPolicy.RETAIN) {
      Annotations.of(this.construct).addWarningV2(
        "policylatch:updateReplacePolicy",
        "UpdateReplacePolicy is Retain, so when an update replaces this resource CloudFormation sends no Delete for the old one, " +
          "and what it granted stays. Set UpdateReplacePolicy to Delete; " +
          "DeletionPolicy alone keeps that when the resource is removed.",
      );
    }
  }

  private get onPermissionSet(): boolean {
    return ["PermissionSetArn", "PermissionSetName", "PermissionSets"].some((property) => property in this.properties);
  }
}

export function referenceValue({ name = "", path }: Partial<PolicyReference>): Values {
  return { Name: name, Path: path };
}

/**
 * Recognises a class that the CDK does not export. It stands in, as a dependency, for the role that
 * it wraps. So does an import under customizeRoles, which wraps "Import" and its own id.
 */
function isImmutable(role: IRole): boolean {
  return Dependable.of(role).dependencyRoots.some(({ node }) => node.path !== role.node.path && node.id !== `Import${role.node.id}`);
}
