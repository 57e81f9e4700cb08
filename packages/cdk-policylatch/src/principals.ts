import type { CustomResource } from "aws-cdk-lib";
import type { IGroup, IManagedPolicy, IRole, IUser } from "aws-cdk-lib/aws-iam";
import { Construct } from "constructs";

import { Draft } from "./draft";
import type { ExclusiveOptions } from "./options";
import { GROUP, listOf, POLICY, ROLE, USER } from "./prop-types";

/** The settings of a `RolePolicyAttachment`. */
export interface RolePolicyAttachmentProps extends ExclusiveOptions {
  /** The role, which may be imported. */
  readonly role: IRole;

  /** The policies to attach. */
  readonly policies: IManagedPolicy[];
}

/** Attaches managed policies to a role. */
export class RolePolicyAttachment extends Construct {
  /** The underlying custom resource. */
  public readonly resource: CustomResource;

  /** The role's name. A resource that uses it waits until the policies are attached. */
  public readonly roleName: string;

  constructor(scope: Construct, id: string, props: RolePolicyAttachmentProps) {
    super(scope, id);
    const draft = new Draft(this, "Custom::RolePolicyAttachment", props, { role: ROLE, policies: listOf(POLICY) });
    draft.require("role", props.role);
    draft.require("policies", props.policies);
    draft.set("RoleName", props.role, draft.role);
    draft.setList("PolicyArns", props.policies, (policy) => policy.managedPolicyArn);
    this.resource = draft.build();
    this.roleName = this.resource.getAttString("RoleName");
  }
}

/** The settings of a `UserPolicyAttachment`. */
export interface UserPolicyAttachmentProps extends ExclusiveOptions {
  /** The user, which may be imported. */
  readonly user: IUser;

  /** The policies to attach. */
  readonly policies: IManagedPolicy[];
}

/** Attaches managed policies to a user. */
export class UserPolicyAttachment extends Construct {
  /** The underlying custom resource. */
  public readonly resource: CustomResource;

  /** The user's name. A resource that uses it waits until the policies are attached. */
  public readonly userName: string;

  constructor(scope: Construct, id: string, props: UserPolicyAttachmentProps) {
    super(scope, id);
    const draft = new Draft(this, "Custom::UserPolicyAttachment", props, { user: USER, policies: listOf(POLICY) });
    draft.require("user", props.user);
    draft.require("policies", props.policies);
    draft.set("UserName", props.user, draft.user);
    draft.setList("PolicyArns", props.policies, (policy) => policy.managedPolicyArn);
    this.resource = draft.build();
    this.userName = this.resource.getAttString("UserName");
  }
}

/** The settings of a `GroupPolicyAttachment`. */
export interface GroupPolicyAttachmentProps extends ExclusiveOptions {
  /** The group, which may be imported. */
  readonly group: IGroup;

  /** The policies to attach. */
  readonly policies: IManagedPolicy[];
}

/** Attaches managed policies to a group. */
export class GroupPolicyAttachment extends Construct {
  /** The underlying custom resource. */
  public readonly resource: CustomResource;

  /** The group's name. A resource that uses it waits until the policies are attached. */
  public readonly groupName: string;

  constructor(scope: Construct, id: string, props: GroupPolicyAttachmentProps) {
    super(scope, id);
    const draft = new Draft(this, "Custom::GroupPolicyAttachment", props, { group: GROUP, policies: listOf(POLICY) });
    draft.require("group", props.group);
    draft.require("policies", props.policies);
    draft.set("GroupName", props.group, draft.group);
    draft.setList("PolicyArns", props.policies, (policy) => policy.managedPolicyArn);
    this.resource = draft.build();
    this.groupName = this.resource.getAttString("GroupName");
  }
}

/** The settings of a `PolicyAttachment`. Give at least one of `roles`, `users` and `groups`. */
export interface PolicyAttachmentProps extends ExclusiveOptions {
  /** The policy to attach. */
  readonly policy: IManagedPolicy;

  /**
   * The roles that get the policy.
   *
   * @default - none
   */
  readonly roles?: IRole[];

  /**
   * The users that get the policy.
   *
   * @default - none
   */
  readonly users?: IUser[];

  /**
   * The groups that get the policy.
   *
   * @default - none
   */
  readonly groups?: IGroup[];
}

/** Attaches one managed policy to roles, users and groups. */
export class PolicyAttachment extends Construct {
  /** The underlying custom resource. */
  public readonly resource: CustomResource;

  /** The policy's ARN. A resource that uses it waits until the policy is attached. */
  public readonly policyArn: string;

  constructor(scope: Construct, id: string, props: PolicyAttachmentProps) {
    super(scope, id);
    const draft = new Draft(this, "Custom::PolicyAttachment", props, {
      policy: POLICY,
      roles: listOf(ROLE),
      users: listOf(USER),
      groups: listOf(GROUP),
    });
    draft.require("policy", props.policy);
    draft.set("PolicyArn", props.policy, (policy) => policy.managedPolicyArn);
    draft.setList("Roles", props.roles, draft.role);
    draft.setList("Users", props.users, draft.user);
    draft.setList("Groups", props.groups, draft.group);
    this.resource = draft.build();
    this.policyArn = this.resource.getAttString("PolicyArn");
  }
}
