import type { Duration } from "aws-cdk-lib";
import type { CfnPermissionSet } from "aws-cdk-lib/aws-sso";

import type { Provider } from "./provider";

/** What becomes of a policy that was attached before any resource declared it. */
export enum IfAlreadyAttached {
  /** Leave it attached when the last resource that declares it is deleted. */
  KEEP = "Keep",
  /** Detach it when the last resource that declares it is deleted. */
  ADOPT = "Adopt",
  /** Fail the deploy. */
  FAIL = "Fail",
}

/** The props that every construct but `Provider` takes. */
export interface CommonProps {
  /**
   * A provider in another stack of the app, which then deploys first.
   *
   * @default - the provider that is installed in the stack's account and region
   */
  readonly provider?: Provider;

  /**
   * How long CloudFormation waits for an answer.
   *
   * Lambda's two retries after a crash take three minutes.
   *
   * @default - 15 minutes, or an hour for a permission set
   */
  readonly serviceTimeout?: Duration;
}

/** The props of every construct that attaches a policy, sets a boundary or assigns a permission set. */
export interface AttachmentOptions extends CommonProps {
  /**
   * What becomes of a policy that was attached before any resource declared it.
   *
   * @default IfAlreadyAttached.KEEP
   */
  readonly ifAlreadyAttached?: IfAlreadyAttached;

  /**
   * Have the provider's scheduled pass put back what this declares, if something else removes it.
   *
   * @default false
   */
  readonly autoRepair?: boolean;

  /**
   * An extra wait after the change is verified, for IAM to reach other services.
   *
   * @default - no wait
   */
  readonly settleTime?: Duration;

  /**
   * Any text. Change it, and the next deploy puts back attachments that are missing.
   *
   * @default - none
   */
  readonly trigger?: string;
}

/** The props of the constructs that can also detach what nobody declares. */
export interface ExclusiveOptions extends AttachmentOptions {
  /**
   * Also detach what no resource declares, as far as the provider's `allowedRemovals` covers it.
   *
   * That includes the target's own `managedPolicies`, unless `except` names them.
   * A `PermissionSetAssignment` deletes the other assignments of its sets in its accounts, as far as `allowedAssignments` covers them.
   *
   * @default false
   */
  readonly exclusive?: boolean;

  /**
   * Names or ARNs that `exclusive` leaves alone, with `*` for any text.
   *
   * They name policies, or principals on a `PolicyAttachment`. On a `PermissionSetAssignment` they are `group/NAME` or `user/NAME`.
   *
   * @default - none
   */
  readonly except?: string[];

  /**
   * If `exclusive` would detach more than this, the deploy fails and changes nothing.
   *
   * @default 10
   */
  readonly maxRemovals?: number;
}

/** The props that name an Identity Center permission set, in one of three ways. */
export interface PermissionSetOptions {
  /**
   * A permission set that this app defines.
   *
   * @default - the target is given in another way
   */
  readonly permissionSet?: CfnPermissionSet;

  /**
   * The permission set's ARN.
   *
   * @default - the target is given in another way
   */
  readonly permissionSetArn?: string;

  /**
   * The permission set's name.
   *
   * @default - the target is given in another way
   */
  readonly permissionSetName?: string;

  /**
   * The instance in which to look for `permissionSetName`.
   *
   * @default - the only instance that the account sees
   */
  readonly instanceArn?: string;

  /**
   * Provision the changed permission set to its accounts, and wait for the result.
   *
   * @default true
   */
  readonly provision?: boolean;
}

/** A customer managed policy that exists in each of a permission set's accounts. */
export interface PolicyReference {
  /** The policy's name. */
  readonly name: string;

  /**
   * The policy's path.
   *
   * @default "/"
   */
  readonly path?: string;
}
