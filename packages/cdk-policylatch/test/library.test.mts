// What the shared cases cannot show with one construct and its props.
import assert from "node:assert/strict";
import { test } from "node:test";

import { App, CfnOutput, NestedStack, Stack, Tags } from "aws-cdk-lib";
import { Template } from "aws-cdk-lib/assertions";
import { ManagedPolicy, PermissionsBoundary, PolicyStatement, Role } from "aws-cdk-lib/aws-iam";
import { Topic } from "aws-cdk-lib/aws-sns";

import * as library from "../lib/index.js";
import { Provider, RolePolicyAttachment, type RolePolicyAttachmentProps } from "../lib/index.js";

const allowedPolicies = ["arn:*:iam::aws:policy/AmazonSNS*"];

function newStack(): Stack {
  return new Stack(new App({ context: { "aws:cdk:disable-asset-staging": true } }), "app");
}

function attach(stack: Stack, role: string, more: Partial<RolePolicyAttachmentProps> = {}): RolePolicyAttachment {
  return new RolePolicyAttachment(stack, `To${role}`, {
    role: Role.fromRoleName(stack, role, role),
    policies: [ManagedPolicy.fromAwsManagedPolicyName("AmazonSNSFullAccess")],
    ...more,
  });
}

function resourcesOf(stack: Stack): Record<string, { Type: string; DependsOn?: string[] }> {
  return Template.fromStack(stack).toJSON().Resources as ReturnType<typeof resourcesOf>;
}

test("attachments beside the provider depend on all of it, whichever came first", () => {
  const stack = newStack();
  attach(stack, "before");
  new Provider(stack, "Provider", { allowedPolicies });
  attach(stack, "after");

  const resources = resourcesOf(stack);
  const parts = Object.keys(resources).filter((id) => id.startsWith("Provider"));
  const attachments = Object.values(resources).filter((resource) => resource.Type.startsWith("Custom::"));
  assert.equal(attachments.length, 2);
  for (const attachment of attachments) {
    assert.deepEqual(new Set(attachment.DependsOn), new Set(parts));
  }
});

test("a statement added to the provider's role goes to that role", () => {
  const stack = newStack();
  const provider = new Provider(stack, "Provider", { allowedPolicies });
  provider.role.addToPrincipalPolicy(new PolicyStatement({ actions: ["kms:Decrypt"], resources: ["*"] }));

  const template = Template.fromStack(stack);
  const [role] = Object.keys(template.findResources("AWS::IAM::Role"));
  template.hasResourceProperties("AWS::IAM::Policy", { Roles: [{ Ref: role }] });
  template.hasResourceProperties("AWS::IAM::Role", { Path: provider.role.roleArn.replace(/^.*:role(\/.*\/).*$/, "$1") });
});

test("the provider's table is the one that it makes, or the one in tableRegion", () => {
  const here = newStack();
  const made = new Provider(here, "Provider", { allowedPolicies }).table;
  assert.deepEqual(here.resolve(made.tableName), { Ref: Object.keys(Template.fromStack(here).findResources("AWS::DynamoDB::Table"))[0] });

  const there = new Stack(new App(), "app", { env: { account: "123456789012", region: "us-east-1" } });
  const shared = new Provider(there, "Provider", { allowedPolicies, tableRegion: "eu-west-1" }).table;
  assert.equal(shared.tableName, "policylatch");
  assert.match(shared.tableArn, /:dynamodb:eu-west-1:123456789012:table\/policylatch$/);
});

test("the app's tags and permissions boundary reach the provider", () => {
  const stack = newStack();
  new Provider(stack, "Provider", { allowedPolicies });
  Tags.of(stack).add("team", "platform");
  PermissionsBoundary.of(stack).apply(ManagedPolicy.fromManagedPolicyArn(stack, "Bound", "arn:aws:iam::123456789012:policy/bound"));

  const template = Template.fromStack(stack);
  const Tagged = { Tags: [{ Key: "team", Value: "platform" }] };
  template.hasResourceProperties("AWS::IAM::Role", { ...Tagged, PermissionsBoundary: "arn:aws:iam::123456789012:policy/bound" });
  template.allResourcesProperties("AWS::Lambda::Function", Tagged);
});

test("a topic of another stack becomes an import, and leaves no condition behind", () => {
  const stack = newStack();
  new Provider(stack, "Provider", { allowedPolicies, alarmTopic: new Topic(new Stack(App.of(stack), "alerts"), "Topic") });

  const template = Template.fromStack(stack).toJSON();
  assert.equal(template.Conditions, undefined);
  assert.match(JSON.stringify(template), /"AlarmActions":\[\{"Fn::(ImportValue|GetStackOutput)"/);
});

test("a value taken from an attachment waits for it", () => {
  const stack = newStack();
  const attachment = attach(stack, "web");
  new CfnOutput(stack, "Name", { value: attachment.roleName });
  Template.fromStack(stack).hasOutput("Name", { Value: { "Fn::GetAtt": [Object.keys(resourcesOf(stack))[0], "RoleName"] } });
});

test("only what is deployed with the provider names its function, and the rest import its export", () => {
  const stack = newStack();
  const nested = new NestedStack(stack, "Nested");
  const other = new Stack(App.of(stack), "other");
  for (const scope of [stack, nested, other]) {
    attach(scope, "web");
  }
  new Provider(new NestedStack(stack, "Sibling"), "Provider", { allowedPolicies });
  const imports = (scope: Stack) => JSON.stringify(resourcesOf(scope)).includes("policylatch-service-token");
  assert.deepEqual([stack, nested, other].map(imports), [false, false, true]);
});

test("a value of a wrong type, which plain JavaScript lets through, is refused by its prop's name", () => {
  const classes = library as unknown as Record<string, new (scope: Stack, id: string, props: unknown) => unknown>;
  const arn = "arn:aws:iam::aws:policy/AmazonSNSFullAccess";
  const policy = ManagedPolicy.fromAwsManagedPolicyName("AmazonSNSFullAccess");
  const wrong: Record<string, Record<string, unknown>[]> = {
    RolePolicyAttachment: [
      { policies: [arn] },
      { policies: [policy, 7] },
      { policies: policy },
      { role: "web" },
      { except: "AmazonSSM*" },
      { except: [policy] },
      { settleTime: 30 },
      { serviceTimeout: 900 },
      { provider: "policylatch" },
    ],
    UserPolicyAttachment: [{ user: "ci" }, { policies: [arn] }],
    GroupPolicyAttachment: [{ group: "ops" }, { policies: [arn] }],
    PolicyAttachment: [{ policy: arn }, { roles: ["web"] }, { users: ["ci"] }, { groups: ["ops"] }],
    PermissionSetPolicyAttachment: [
      { permissionSet: "Support" },
      { policies: [arn] },
      { customerManagedPolicyReferences: ["deploy"] },
      { customerManagedPolicyReferences: [{ name: "deploy", Path: "/teams/" }] },
    ],
    PermissionsBoundaryAttachment: [{ policy: arn }, { user: "ci" }, { permissionSet: "Support" }, { customerManagedPolicyReference: "bound" }],
    PermissionSetAssignment: [{ permissionSets: "ReadOnly" }, { groups: [{ name: "sre" }] }, { exceptAccounts: [111111111111] }],
    ForceDetach: [{ role: "web" }, { user: "ci" }],
    Provider: [
      { allowedTargets: "arn:*:iam::*:role/app/*" },
      { allowedAssignments: [{ set: "ReadOnly" }] },
      { identityCenterRegion: ["eu-west-1"] },
      { provisionManagementAccount: "yes" },
      { existingTable: "policylatch" },
      { rolePermissionsBoundary: arn },
      { logRetention: "ONE_YEAR" },
      { driftSchedule: "rate(1 day)" },
      { reconcileSchedule: "none" },
      { alarmTopic: "alarms" },
    ],
  };
  for (const [construct, cases] of Object.entries(wrong)) {
    for (const props of cases) {
      const message = new RegExp("^\\[app/Wrong\\] (Item \\d of )?`" + Object.keys(props)[0] + "` must be ");
      assert.throws(() => new classes[construct](newStack(), "Wrong", { allowedPolicies, ...props }), { message }, JSON.stringify(Object.keys(props)));
    }
  }
});

test("under Python, errors spell props as Python does", (t) => {
  process.env.JSII_AGENT = "Python/3.12.0";
  t.after(() => delete process.env.JSII_AGENT);
  const errors = attach(newStack(), "web", { exclusive: true, maxRemovals: -1, except: ["no such"] }).node.validate();
  assert.match(errors.join(), /^`max_removals` .*`except_` /);
});

test("NaN is refused, not taken for a token", () => {
  const stack = newStack();
  attach(stack, "web", { exclusive: true, maxRemovals: NaN });
  assert.throws(() => resourcesOf(stack), /`maxRemovals` .*NaN/);
});

test("the parser still answers after its memory has grown and been collected", () => {
  const stack = newStack();
  const policies = Array.from({ length: 1000 }, (_, i) => ManagedPolicy.fromAwsManagedPolicyName(`Policy${i}`));
  const except = Array.from({ length: 20_000 }, (_, i) => `arn:aws:iam::aws:policy/Other${i}`);
  const attachment = attach(stack, "web", { policies, exclusive: true, except });
  for (let i = 0; i < 3; i++) {
    assert.match(attachment.node.validate().join(), /^`except` /);
  }
});
