import type { CustomResource } from "aws-cdk-lib";
import { Construct } from "constructs";

import { Draft } from "./draft";
import type { ExclusiveOptions } from "./options";
import { listOf, TEXT } from "./prop-types";

/**
 * The settings of a `PermissionSetAssignment`.
 *
 * Give at least one of `groups` and `users`, and at least one of `accounts` and `organizationalUnits`.
 */
export interface PermissionSetAssignmentProps extends ExclusiveOptions {
  /** The names or ARNs of the permission sets to assign. */
  readonly permissionSets: string[];

  /**
   * The instance in which to look for the names in `permissionSets`.
   *
   * @default - the only instance that the account sees
   */
  readonly instanceArn?: string;

  /**
   * The display names or ids of the Identity Center groups that get the sets.
   *
   * @default - none
   */
  readonly groups?: string[];

  /**
   * The user names or ids of the Identity Center users that get the sets.
   *
   * @default - none
   */
  readonly users?: string[];

  /**
   * The ids or names of the accounts in which they get them.
   *
   * @default - none
   */
  readonly accounts?: string[];

  /**
   * The units in whose accounts they get them: ids, `Root`, or paths such as `Root/Prod`.
   *
   * Each includes all below it, and accounts that join it later.
   *
   * @default - none
   */
  readonly organizationalUnits?: string[];

  /**
   * Accounts to leave out of this rule. Another rule may still cover them.
   *
   * @default - none
   */
  readonly exceptAccounts?: string[];

  /**
   * Units to leave out of this rule. Another rule may still cover them.
   *
   * @default - none
   */
  readonly exceptOrganizationalUnits?: string[];
}

/** A rule that gives Identity Center groups and users permission sets in accounts. The provider's `allowedAssignments` must cover it. */
export class PermissionSetAssignment extends Construct {
  /** The underlying custom resource. */
  public readonly resource: CustomResource;

  constructor(scope: Construct, id: string, props: PermissionSetAssignmentProps) {
    super(scope, id);
    const draft = new Draft(this, "Custom::PermissionSetAssignment", props, {
      permissionSets: listOf(TEXT),
      groups: listOf(TEXT),
      users: listOf(TEXT),
      accounts: listOf(TEXT),
      organizationalUnits: listOf(TEXT),
      exceptAccounts: listOf(TEXT),
      exceptOrganizationalUnits: listOf(TEXT),
    });
    draft.set("InstanceArn", props.instanceArn);
    draft.setList("PermissionSets", props.permissionSets, String);
    draft.setList("Groups", props.groups, String);
    draft.setList("Users", props.users, String);
    draft.setList("Accounts", props.accounts, String);
    draft.setList("OrganizationalUnits", props.organizationalUnits, String);
    draft.setList("ExceptAccounts", props.exceptAccounts, String);
    draft.setList("ExceptOrganizationalUnits", props.exceptOrganizationalUnits, String);
    this.resource = draft.build();
  }
}
