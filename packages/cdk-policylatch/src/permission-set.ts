import type { CustomResource } from "aws-cdk-lib";
import type { IManagedPolicy } from "aws-cdk-lib/aws-iam";
import { Construct } from "constructs";

import { Draft, referenceValue } from "./draft";
import type { ExclusiveOptions, PermissionSetOptions, PolicyReference } from "./options";
import { listOf, PERMISSION_SET, POLICY, REFERENCE } from "./prop-types";

/**
 * The settings of a `PermissionSetPolicyAttachment`.
 *
 * Give one of `permissionSet`, `permissionSetArn` and `permissionSetName`, and
 * `policies` or `customerManagedPolicyReferences` or both.
 */
export interface PermissionSetPolicyAttachmentProps extends PermissionSetOptions, ExclusiveOptions {
  /**
   * The policies to attach. A customer managed one is attached as a reference to its path and name.
   *
   * @default - none
   */
  readonly policies?: IManagedPolicy[];

  /**
   * Customer managed policies that exist in each of the permission set's accounts.
   *
   * @default - none
   */
  readonly customerManagedPolicyReferences?: PolicyReference[];
}

/** Attaches policies to an Identity Center permission set. */
export class PermissionSetPolicyAttachment extends Construct {
  /** The underlying custom resource. */
  public readonly resource: CustomResource;

  /** The permission set's ARN. A resource that uses it waits until the policies are attached. */
  public readonly permissionSetArn: string;

  constructor(scope: Construct, id: string, props: PermissionSetPolicyAttachmentProps) {
    super(scope, id);
    const draft = new Draft(this, "Custom::PermissionSetPolicyAttachment", props, {
      permissionSet: PERMISSION_SET,
      policies: listOf(POLICY),
      customerManagedPolicyReferences: listOf(REFERENCE),
    });
    draft.setPermissionSet(props);
    draft.setList("PolicyArns", props.policies, (policy) => policy.managedPolicyArn);
    draft.setList("CustomerManagedPolicyReferences", props.customerManagedPolicyReferences, referenceValue);
    draft.warnOfNativeSet(
      "`managedPolicies` or `customerManagedPolicyReferences`",
      (native) => (native.managedPolicies ?? native.customerManagedPolicyReferences) !== undefined,
    );
    this.resource = draft.build();
    this.permissionSetArn = this.resource.getAttString("PermissionSetArn");
  }
}
