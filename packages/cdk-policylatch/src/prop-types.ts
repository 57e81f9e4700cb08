// Plain JavaScript can pass anything as a prop. Reading managedPolicyArn from a string gives
// undefined, which the CDK leaves out of the template, so each prop that is read is checked first.
// A prop that goes to the function unread, such as maxRemovals, is left to the function's parser.
import { inspect } from "node:util";

import type { Construct } from "constructs";

import { spell } from "./messages";

export interface PropType {
  /** Completes "must be". */
  readonly description: string;
  readonly accepts: (value: unknown) => boolean;
  /** The type of a list's items. */
  readonly item?: PropType;
}

export type PropTypes<Props> = { readonly [Name in keyof Props]?: PropType };

/** The CDK's interfaces do not exist at run time, so one is known by a member that we use. */
function objectWith(member: string, description: string): PropType {
  return { description, accepts: (value) => typeof value === "object" && (value as Record<string, unknown>)[member] !== undefined };
}

export function listOf(item: PropType): PropType {
  return { description: "an array", accepts: Array.isArray, item };
}

export const TEXT: PropType = { description: "a string", accepts: (value) => typeof value === "string" };
export const FLAG: PropType = { description: "true or false", accepts: (value) => [true, false, "true", "false"].includes(value as boolean) };
export const RETENTION: PropType = { description: "a RetentionDays", accepts: (value) => typeof value === "number" };
export const REFERENCE: PropType = {
  description: "an object with only a name and a path",
  accepts: (value) => typeof value === "object" && Object.keys(value as object).every((key) => key === "name" || key === "path"),
};
export const POLICY = objectWith("managedPolicyArn", "an IManagedPolicy, such as ManagedPolicy.fromManagedPolicyArn returns");
export const ROLE = objectWith("roleArn", "an IRole, such as Role.fromRoleName returns");
export const USER = objectWith("userArn", "an IUser, such as User.fromUserName returns");
export const GROUP = objectWith("groupArn", "an IGroup, such as Group.fromGroupName returns");
export const PERMISSION_SET = objectWith("attrPermissionSetArn", "a CfnPermissionSet (a string goes in `permissionSetName` or `permissionSetArn`)");
export const DURATION = objectWith("toSeconds", "a Duration");
export const PROVIDER = objectWith("function", "a Provider");
export const TABLE = objectWith("tableArn", "an ITable, such as Table.fromTableName returns");
export const TOPIC = objectWith("topicArn", "an ITopic, such as Topic.fromTopicArn returns");
export const SCHEDULE = objectWith("expressionString", "a Schedule, such as Schedule.expression returns");

/** Throws if a prop has a wrong type. What is null or undefined counts as left out. */
export function checkTypes<Props extends object>(construct: Construct, props: Props, types: PropTypes<Props>): void {
  const check = (subject: string, value: unknown, type: PropType) => {
    if (isGiven(value) && !type.accepts(value)) {
      const shown = inspect(value, { depth: 0, breakLength: Infinity, maxStringLength: 120, maxArrayLength: 3 }).slice(0, 200);
      throw new Error(`[${construct.node.path}] ${spell(`${subject} must be ${type.description}`)}, not ${shown}.`);
    }
  };
  for (const [name, type] of Object.entries(types) as [keyof Props & string, PropType][]) {
    const value: unknown = props[name];
    check(`\`${name}\``, value, type);
    if (type.item && Array.isArray(value)) {
      for (const [index, item] of value.entries()) {
        check(`Item ${index} of \`${name}\``, item, type.item);
      }
    }
  }
}

export function isGiven<T>(value: T | null | undefined): value is T {
  return value !== undefined && value !== null;
}
