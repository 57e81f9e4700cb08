import { Arn, ArnFormat, Aspects, CfnResource, Stack } from "aws-cdk-lib";
import { type ITable, Table } from "aws-cdk-lib/aws-dynamodb";
import type { Schedule } from "aws-cdk-lib/aws-events";
import { type IManagedPolicy, type IRole, Role } from "aws-cdk-lib/aws-iam";
import { Function as LambdaFunction, type IFunction } from "aws-cdk-lib/aws-lambda";
import { RetentionDays } from "aws-cdk-lib/aws-logs";
import { Asset } from "aws-cdk-lib/aws-s3-assets";
import type { ITopic } from "aws-cdk-lib/aws-sns";
import { Construct, type IConstruct } from "constructs";

import { assetPath } from "./assets";
import { RESOURCE_TYPES } from "./draft";
import { takeLogicalIdsOfGo } from "./logical-ids";
import { spell } from "./messages";
import { checkTypes, FLAG, listOf, POLICY, type PropTypes, RETENTION, SCHEDULE, TABLE, TEXT, TOPIC } from "./prop-types";
import { checkProvider, type Values } from "./rules";
import { markStackOfProvider } from "./service-token";
import { includeTemplate, NO_VALUE } from "./template";

/** The settings of a `Provider`. The allowed lists hold patterns, in which `*` stands for any text. */
export interface ProviderProps {
  /** The policies that may be attached, by whoever can invoke the function. */
  readonly allowedPolicies: string[];

  /**
   * The roles, users, groups and permission sets that may be changed.
   *
   * @default - all
   */
  readonly allowedTargets?: string[];

  /**
   * The policies that may be set, or taken away, as a permissions boundary.
   *
   * @default - none
   */
  readonly allowedBoundaries?: string[];

  /**
   * The policies that may be detached though no resource declares them, and put back by a rollback.
   *
   * @default - none
   */
  readonly allowedRemovals?: string[];

  /**
   * The account assignments that may be made, by whoever can invoke the function.
   *
   * Each is `SET:PRINCIPAL:PLACE`, such as `ReadOnly:group/developers:ou-abcd-11111111`.
   *
   * @default - none
   */
  readonly allowedAssignments?: string[];

  /**
   * Let `ForceDetach` delete inline policies.
   *
   * @default false
   */
  readonly allowInlineDeletion?: boolean;

  /**
   * The region of the Identity Center instance.
   *
   * @default - permission sets are out of reach
   */
  readonly identityCenterRegion?: string;

  /**
   * Add the IAM permissions needed to provision or assign a permission set in the organization's management account.
   *
   * @default false
   */
  readonly provisionManagementAccount?: boolean;

  /**
   * The ids of accounts, such as closed ones, that need not take a permission set's provisioning.
   *
   * @default - none
   */
  readonly skipAccounts?: string[];

  /**
   * The region of the account's one table. A provider there makes the table, and one elsewhere uses it.
   *
   * The stack needs an `env` with a region.
   *
   * @default - the stack's region
   */
  readonly tableRegion?: string;

  /**
   * A table that is already in this account, such as the one that an earlier install left.
   *
   * @default - a table is made
   */
  readonly existingTable?: ITable;

  /**
   * A permissions boundary for the function's own role.
   *
   * @default - none
   */
  readonly rolePermissionsBoundary?: IManagedPolicy;

  /**
   * How long the functions' logs are kept.
   *
   * @default RetentionDays.ONE_YEAR
   */
  readonly logRetention?: RetentionDays;

  /**
   * When the scheduled pass runs. `Schedule.expression("none")` switches it off.
   *
   * @default - every five minutes
   */
  readonly reconcileSchedule?: Schedule;

  /**
   * When to look for drift. The check changes nothing.
   *
   * @default - never
   */
  readonly driftSchedule?: Schedule;

  /**
   * The topic that the alarms notify.
   *
   * @default - none
   */
  readonly alarmTopic?: ITopic;
}

const PROP_TYPES: Required<PropTypes<ProviderProps>> = {
  allowedPolicies: listOf(TEXT),
  allowedTargets: listOf(TEXT),
  allowedBoundaries: listOf(TEXT),
  allowedRemovals: listOf(TEXT),
  allowedAssignments: listOf(TEXT),
  allowInlineDeletion: FLAG,
  identityCenterRegion: TEXT,
  provisionManagementAccount: FLAG,
  skipAccounts: listOf(TEXT),
  tableRegion: TEXT,
  existingTable: TABLE,
  rolePermissionsBoundary: POLICY,
  logRetention: RETENTION,
  reconcileSchedule: SCHEDULE,
  driftSchedule: SCHEDULE,
  alarmTopic: TOPIC,
};

/**
 * The functions, table, queue, role and alarms that serve the other constructs.
 *
 * Deploy one in an account. The package holds the built function.
 */
export class Provider extends Construct {
  /** The function that serves the custom resources. */
  public readonly function: IFunction;

  /** The function's role. */
  public readonly role: IRole;

  /** The table that records which resource declares each attachment. It is kept when the stack is deleted. */
  public readonly table: ITable;

  constructor(scope: Construct, id: string, props: ProviderProps) {
    super(scope, id);
    checkTypes(this, props, PROP_TYPES);
    const stack = Stack.of(this);
    const settings = settingsOf(props);
    const tableAccount = props.existingTable && Arn.split(props.existingTable.tableArn, ArnFormat.SLASH_RESOURCE_NAME).account;
    const faults = checkProvider({ ...settings, ExistingTableAccount: tableAccount }, stack);
    if (faults.length > 0) {
      throw new Error(`[${this.node.path}] ${faults.map(spell).join(" ")}`);
    }

    const code = new Asset(this, "Code", { path: assetPath("function.zip") });
    const template = includeTemplate(this, {
      parameters: parametersOf(settings),
      // checkProvider has refused a table that is known to be in another account.
      decided: { TableGivenByArn: Boolean(props.existingTable), TableInAnotherAccount: false, BoundaryGivenByArn: true, TopicGivenByArn: true },
      code: { S3Bucket: code.s3BucketName, S3Key: code.s3ObjectKey },
    });
    takeLogicalIdsOfGo(this, template);
    markStackOfProvider(stack);

    const role = template.getResource("Role");
    // The ARN is spelt out because the CDK takes the role's name from it, and in one token it would find the path instead.
    const roleArn = stack.formatArn({ service: "iam", region: "", resource: `role/policylatch/${role.ref}` });
    this.role = standingFor(role, Role.fromRoleArn(this, "RoleReference", roleArn));

    const lambda = template.getResource("Function");
    const functionArn = lambda.getAtt("Arn").toString();
    this.function = standingFor(
      lambda,
      LambdaFunction.fromFunctionAttributes(this, "FunctionReference", { functionArn, role: this.role, sameEnvironment: true }),
    );

    const table = template.node.tryFindChild("Table");
    const sharedTableArn = stack.formatArn({ service: "dynamodb", region: props.tableRegion, resource: "table/policylatch" });
    this.table = CfnResource.isCfnResource(table)
      ? standingFor(table, Table.fromTableName(this, "TableReference", table.ref))
      : (props.existingTable ?? Table.fromTableArn(this, "TableReference", sharedTableArn));

    // The custom resources in this stack depend on all of the provider, so that it is still there
    // to answer their Deletes. An aspect does it, so that the order in which they were added does not matter.
    Aspects.of(stack).add({
      visit: (node) => {
        if (CfnResource.isCfnResource(node) && RESOURCE_TYPES.some((type) => type === node.cfnResourceType)) {
          node.node.addDependency(this);
        }
      },
    });
  }
}

/** The props by the names of the template's parameters. */
function settingsOf(props: ProviderProps): Values {
  return {
    AllowedPolicies: props.allowedPolicies,
    AllowedTargets: props.allowedTargets,
    AllowedBoundaries: props.allowedBoundaries,
    AllowedRemovals: props.allowedRemovals,
    AllowedAssignments: props.allowedAssignments,
    AllowInlineDeletion: String(props.allowInlineDeletion ?? false),
    IdentityCenterRegion: props.identityCenterRegion,
    ProvisionManagementAccount: String(props.provisionManagementAccount ?? false),
    SkipAccounts: props.skipAccounts,
    TableRegion: props.tableRegion,
    ExistingTable: props.existingTable?.tableArn,
    RolePermissionsBoundary: props.rolePermissionsBoundary?.managedPolicyArn,
    LogRetentionDays: props.logRetention,
    ReconcileSchedule: props.reconcileSchedule?.expressionString,
    DriftSchedule: props.driftSchedule?.expressionString,
    AlarmTopic: props.alarmTopic?.topicArn,
  };
}

/** The settings as the template spells them. */
function parametersOf(settings: Values): Values {
  const emptyLists = Object.entries(settings).filter(([, value]) => Array.isArray(value) && value.length === 0);
  return {
    ...settings,
    ...Object.fromEntries(emptyLists.map(([name]) => [name, ["none"]])),
    TableRegion: settings.TableRegion ?? "none",
    LogRetentionDays: settings.LogRetentionDays === RetentionDays.INFINITE ? NO_VALUE : settings.LogRetentionDays,
  };
}

/** Lets `node.defaultChild` lead from a reference to its resource, as escape hatches and cdk-nag's suppressions expect. */
function standingFor<T extends IConstruct>(resource: CfnResource, reference: T): T {
  reference.node.defaultChild = resource;
  return reference;
}
