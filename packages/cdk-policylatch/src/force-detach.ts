import { Annotations, type CustomResource, Tags } from "aws-cdk-lib";
import type { IRole, IUser } from "aws-cdk-lib/aws-iam";
import { Construct } from "constructs";

import { Draft } from "./draft";
import type { CommonProps } from "./options";
import { ROLE, USER } from "./prop-types";

const TAG = "policylatch:force-detach";

/** The settings of a `ForceDetach`. Give `role` or `user`. */
export interface ForceDetachProps extends CommonProps {
  /**
   * The role to clear.
   *
   * @default - `user` is the target
   */
  readonly role?: IRole;

  /**
   * The user to clear.
   *
   * @default - `role` is the target
   */
  readonly user?: IUser;

  /**
   * Also delete the principal's inline policies. It needs the provider's `allowInlineDeletion`.
   *
   * @default false
   */
  readonly deleteInlinePolicies?: boolean;
}

/**
 * Clears a role or a user of its managed policies just before it is deleted or replaced.
 *
 * It tags the principal to allow that. Taking the construct off a live principal
 * takes the tag off first, and so detaches nothing.
 */
export class ForceDetach extends Construct {
  /** The underlying custom resource. */
  public readonly resource: CustomResource;

  constructor(scope: Construct, id: string, props: ForceDetachProps) {
    super(scope, id);
    const draft = new Draft(this, "Custom::ForceDetach", props, { role: ROLE, user: USER });
    draft.set("RoleName", props.role, draft.role);
    draft.set("UserName", props.user, draft.user);
    draft.set("DeleteInlinePolicies", props.deleteInlinePolicies);
    this.resource = draft.build();

    const principal = (props.role ?? props.user)?.node;
    if (principal?.defaultChild) {
      Tags.of(principal.defaultChild).add(TAG, "true");
    } else if (principal) {
      Annotations.of(this).addWarningV2(
        "policylatch:untaggedPrincipal",
        `${principal.path} is imported, so it cannot be tagged from here. The deploy fails unless it has the tag ${TAG}=true, ` +
          "and with that tag, removing this construct detaches its policies.",
      );
    }
  }
}
