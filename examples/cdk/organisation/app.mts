// A small organisation's access: two permission sets, their policies, and who gets them where.
// After make packages, in this folder and with the credentials of Identity Center's administrator:
//
//   npm install ../../../dist/cdk-policylatch-*.tgz aws-cdk
//   npx cdk deploy access --parameters access:InstanceArn=arn:aws:sso:::instance/ssoins-...
//
// Change the region, and the names of the groups, units and account, to your own first.
import { App, CfnParameter, Stack } from "aws-cdk-lib";
import { ManagedPolicy } from "aws-cdk-lib/aws-iam";
import { CfnPermissionSet } from "aws-cdk-lib/aws-sso";
import { PermissionSetAssignment, PermissionSetPolicyAttachment, Provider } from "cdk-policylatch";

const app = new App();
const env = { region: "us-east-1" };

const provider = new Provider(new Stack(app, "policylatch", { env }), "Provider", {
  identityCenterRegion: env.region,
  allowedPolicies: ["arn:*:iam::aws:policy/ReadOnlyAccess", "arn:*:iam::aws:policy/PowerUserAccess"],
  allowedTargets: ["arn:*:sso:::permissionSet/*"],
  allowedAssignments: ["ReadOnly:group/*:*", "PowerUser:group/developers:*", "PowerUser:group/sre:*"],
});

const stack = new Stack(app, "access", { env });
const instanceArn = new CfnParameter(stack, "InstanceArn").valueAsString;

/** Returns the attachment's copy of the ARN, so that nobody is assigned the set before it has its policy. */
function permissionSet(name: string, policy: string): string {
  return new PermissionSetPolicyAttachment(stack, `${name}Policies`, {
    permissionSet: new CfnPermissionSet(stack, name, { name, instanceArn }),
    policies: [ManagedPolicy.fromAwsManagedPolicyName(policy)],
    provider,
  }).permissionSetArn;
}

const readOnly = permissionSet("ReadOnly", "ReadOnlyAccess");
const powerUser = permissionSet("PowerUser", "PowerUserAccess");

new PermissionSetAssignment(stack, "EveryoneReads", {
  permissionSets: [readOnly],
  groups: ["developers", "sre"],
  organizationalUnits: ["Root/Dev", "Root/Prod"],
  exceptAccounts: ["pci-vault"],
  provider,
});

new PermissionSetAssignment(stack, "DevelopersInDev", {
  permissionSets: [powerUser],
  groups: ["developers"],
  organizationalUnits: ["Root/Dev"],
  provider,
});

// Rules may overlap. An assignment stays while any rule covers it.
new PermissionSetAssignment(stack, "SreInProd", {
  permissionSets: [readOnly, powerUser],
  groups: ["sre"],
  organizationalUnits: ["Root/Prod"],
  provider,
});
