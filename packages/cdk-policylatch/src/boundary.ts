import type { CustomResource } from "aws-cdk-lib";
import type { IManagedPolicy, IRole, IUser } from "aws-cdk-lib/aws-iam";
import { Construct } from "constructs";

import { Draft, referenceValue } from "./draft";
import type { AttachmentOptions, PermissionSetOptions, PolicyReference } from "./options";
import { PERMISSION_SET, POLICY, REFERENCE, ROLE, USER } from "./prop-types";

/**
 * The settings of a `PermissionsBoundaryAttachment`.
 *
 * Give one target, and `policy` or, for a permission set, `customerManagedPolicyReference`.
 */
export interface PermissionsBoundaryAttachmentProps extends PermissionSetOptions, AttachmentOptions {
  /**
   * The role that gets the boundary.
   *
   * @default - the target is given in another way
   */
  readonly role?: IRole;

  /**
   * The user that gets the boundary.
   *
   * @default - the target is given in another way
   */
  readonly user?: IUser;

  /**
   * The boundary.
   *
   * @default - `customerManagedPolicyReference` gives it
   */
  readonly policy?: IManagedPolicy;

  /**
   * A permission set's boundary, as a policy that exists in each of its accounts.
   *
   * @default - `policy` gives it
   */
  readonly customerManagedPolicyReference?: PolicyReference;
}

/** Sets the permissions boundary of a role, a user or a permission set. */
export class PermissionsBoundaryAttachment extends Construct {
  /** The underlying custom resource. */
  public readonly resource: CustomResource;

  constructor(scope: Construct, id: string, props: PermissionsBoundaryAttachmentProps) {
    super(scope, id);
    const draft = new Draft(this, "Custom::PermissionsBoundaryAttachment", props, {
      role: ROLE,
      user: USER,
      permissionSet: PERMISSION_SET,
      policy: POLICY,
      customerManagedPolicyReference: REFERENCE,
    });
    draft.set("RoleName", props.role, draft.role);
    draft.set("UserName", props.user, draft.user);
    draft.setPermissionSet(props);
    draft.set("PolicyArn", props.policy, (policy) => policy.managedPolicyArn);
    draft.set("CustomerManagedPolicyReference", props.customerManagedPolicyReference, referenceValue);
    draft.warnOfNativeSet("`permissionsBoundary`", (native) => native.permissionsBoundary !== undefined);
    this.resource = draft.build();
  }
}
