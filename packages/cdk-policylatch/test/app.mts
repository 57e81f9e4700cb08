// A user's app. cdk/package_test.go copies it out of the checkout and installs the tarball beside it.
import { App, Aspects, Duration, Stack } from "aws-cdk-lib";
import { Schedule } from "aws-cdk-lib/aws-events";
import { ManagedPolicy, Role, ServicePrincipal } from "aws-cdk-lib/aws-iam";
import { AwsSolutionsChecks, NagSuppressions } from "cdk-nag";
import { Provider, RolePolicyAttachment } from "cdk-policylatch";
import { Construct } from "constructs";

const app = new App();

const provider = new Provider(new Stack(app, "policylatch"), "Provider", {
  allowedPolicies: ["arn:*:iam::aws:policy/AmazonSNSFullAccess", "arn:*:iam::aws:policy/AmazonKinesisFullAccess"],
  allowedTargets: ["arn:*:iam::*:role/ecsTaskRole", "arn:*:iam::*:role/workers/*"],
  identityCenterRegion: "us-east-1",
  allowedAssignments: ["ReadOnly:group/*:*"],
  driftSchedule: Schedule.rate(Duration.days(1)),
});
NagSuppressions.addResourceSuppressions(provider.role, [
  {
    id: "AwsSolutions-IAM5",
    reason: "The provider reads any principal, policy or stack that an event may name. It changes only what the allowed lists cover.",
  },
]);

const orders = new Stack(app, "orders");
const sns = ManagedPolicy.fromAwsManagedPolicyName("AmazonSNSFullAccess");
const kinesis = ManagedPolicy.fromAwsManagedPolicyName("AmazonKinesisFullAccess");

// cdk synth --context moved=true puts this attachment in another scope, which changes its logical id.
const scope = app.node.tryGetContext("moved") ? new Construct(orders, "Moved") : orders;
new RolePolicyAttachment(scope, "Messaging", {
  role: Role.fromRoleName(orders, "TaskRole", "ecsTaskRole"),
  policies: [sns, kinesis],
  provider,
});

const worker = new Role(orders, "Worker", {
  roleName: "orders-worker",
  path: "/workers/",
  assumedBy: new ServicePrincipal("ecs-tasks.amazonaws.com"),
});
new RolePolicyAttachment(orders, "Streams", { role: worker, policies: [kinesis], provider });

Aspects.of(app).add(new AwsSolutionsChecks());
