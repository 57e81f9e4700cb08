// Runs a file of cases through this library, and prints what each gave as JSON.
// cdk/libraries_test.go runs the same file through the Go constructs, and compares.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { App, CfnParameter, type CustomResource, DefaultStackSynthesizer, Duration, RemovalPolicy, Stack } from "aws-cdk-lib";
import { Table } from "aws-cdk-lib/aws-dynamodb";
import { Schedule } from "aws-cdk-lib/aws-events";
import { AccountRootPrincipal, Group, ManagedPolicy, Role, ServicePrincipal, User } from "aws-cdk-lib/aws-iam";
import { RetentionDays } from "aws-cdk-lib/aws-logs";
import { Topic } from "aws-cdk-lib/aws-sns";
import { CfnPermissionSet, type CfnPermissionSetProps } from "aws-cdk-lib/aws-sso";
import { Construct } from "constructs";

import * as library from "../lib/index.js";

interface Case {
  readonly construct: string;
  readonly props: unknown;
  readonly anyEnvironment?: boolean;
  readonly retain?: boolean;
}

const ACCOUNT = "123456789012";

/** What a prop of the form "$kind argument" stands for. */
function fixture(stack: Stack, kind: string, argument: string): unknown {
  const id = `${kind}${stack.node.children.length}`;
  const newRole = () => new Role(stack, id, { assumedBy: new ServicePrincipal("ecs-tasks.amazonaws.com") });
  const parameter = (type: string) => new CfnParameter(stack, `${id}Parameter`, { type, default: argument });
  const newSet = (own: Partial<CfnPermissionSetProps>) =>
    new CfnPermissionSet(stack, id, { name: "Developers", instanceArn: "arn:aws:sso:::instance/ssoins-1111111111111111", ...own });
  const withPolicies = () => newSet({ managedPolicies: ["arn:aws:iam::aws:policy/SecurityAudit"] });
  const make = {
    role: () => Role.fromRoleName(stack, id, argument),
    roleArn: () => Role.fromRoleArn(stack, id, argument),
    roleToken: () => Role.fromRoleArn(stack, id, parameter("String").valueAsString),
    customizedRole: () => {
      const scope = new Construct(stack, id);
      Role.customizeRoles(scope);
      return Role.fromRoleName(scope, id, argument);
    },
    newRoleIn: () => {
      const other = new Stack(App.of(stack), id, { env: { account: argument, region: stack.region } });
      return new Role(other, id, { roleName: "theirs", assumedBy: new AccountRootPrincipal() });
    },
    userArn: () => User.fromUserArn(stack, id, argument),
    groupArn: () => Group.fromGroupArn(stack, id, argument),
    immutableRole: () => Role.fromRoleName(stack, id, argument, { mutable: false }),
    newRole,
    frozenRole: () => newRole().withoutPolicyUpdates(),
    user: () => User.fromUserName(stack, id, argument),
    newUser: () => new User(stack, id),
    group: () => Group.fromGroupName(stack, id, argument),
    policy: () => ManagedPolicy.fromAwsManagedPolicyName(argument),
    policyArn: () => ManagedPolicy.fromManagedPolicyArn(stack, id, argument),
    policyToken: () => ManagedPolicy.fromManagedPolicyArn(stack, id, parameter("String").valueAsString),
    set: () => newSet({}),
    setWithPolicies: withPolicies,
    nameOfSetWithPolicies: () => withPolicies().name,
    arnOfSetWithPolicies: () => withPolicies().attrPermissionSetArn,
    setWithBoundary: () => newSet({ permissionsBoundary: { managedPolicyArn: "arn:aws:iam::aws:policy/SecurityAudit" } }),
    seconds: () => Duration.seconds(Number(argument)),
    textToken: () => parameter("String").valueAsString,
    listToken: () => parameter("CommaDelimitedList").valueAsList,
    numberToken: () => parameter("Number").valueAsNumber,
    table: () => Table.fromTableArn(stack, id, argument),
    tableName: () => Table.fromTableName(stack, id, argument),
    tableToken: () => Table.fromTableArn(stack, id, parameter("String").valueAsString),
    topicToken: () => Topic.fromTopicArn(stack, id, parameter("String").valueAsString),
    schedule: () => Schedule.expression(argument),
    retention: () => RetentionDays[argument as keyof typeof RetentionDays],
    provider: () => new library.Provider(new Stack(App.of(stack), argument), "Provider", { allowedPolicies: ["*"] }),
  }[kind];
  if (!make) {
    throw new Error(`The cases have no fixture ${kind}.`);
  }
  return make();
}

/** The cases spell props as Go does. They are read in sorted order, so that fixtures get the same ids in both. */
function propsOf(stack: Stack, value: unknown): unknown {
  if (typeof value === "string" && value.startsWith("$")) {
    const [kind, ...argument] = value.slice(1).split(" ");
    return fixture(stack, kind, argument.join(" "));
  }
  if (Array.isArray(value)) {
    return value.map((item) => propsOf(stack, item));
  }
  if (typeof value !== "object" || value === null) {
    return value;
  }
  const entries = Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1));
  return Object.fromEntries(entries.map(([name, item]) => [name.charAt(0).toLowerCase() + name.slice(1), propsOf(stack, item)]));
}

function run(c: Case, outdir: string): object {
  const app = new App({ outdir, context: { "aws:cdk:disable-asset-staging": true } });
  const stack = new Stack(app, "app", {
    env: c.anyEnvironment ? undefined : { account: ACCOUNT, region: "us-east-1" },
    synthesizer: new DefaultStackSynthesizer({ generateBootstrapVersionRule: false }),
  });
  const classes = library as unknown as Record<string, new (scope: Stack, id: string, props: unknown) => { resource: CustomResource }>;
  const props = propsOf(stack, c.props);
  try {
    const construct = new classes[c.construct](stack, "Case", props);
    if (c.retain) {
      construct.resource.applyRemovalPolicy(RemovalPolicy.RETAIN);
    }
    const artifact = app.synth().getStackArtifact(stack.artifactId);
    return {
      template: JSON.stringify(artifact.template),
      messages: artifact.messages.map((message) => message.entry.data),
      dependsOn: artifact.dependencies.map((dependency) => dependency.id),
    };
  } catch (error) {
    return { error: (error as Error).message };
  }
}

const cases = JSON.parse(readFileSync(process.argv[2], "utf8")) as Record<string, Case>;
const folder = mkdtempSync(join(tmpdir(), "cases-"));
try {
  console.log(JSON.stringify(Object.fromEntries(Object.entries(cases).map(([name, c], i) => [name, run(c, join(folder, String(i)))]))));
} finally {
  rmSync(folder, { recursive: true });
}
