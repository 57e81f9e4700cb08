// Package cdk holds policylatch's constructs for the AWS CDK.
//
// Deploy one [Provider] in an account, or deploy template.yaml. The other
// constructs find it by its export, from any stack in its region.
// They work on imported roles, users and groups too.
//
// Each construct is one custom resource, and a prop means what the property of
// the same name means in docs/resources.md. Mistakes are reported at synthesis,
// by the function's own parser; tokens are left for the deploy to check.
//
// Every construct also takes these props:
//
//   - Provider, if the provider is in another stack of the app, makes that stack
//     deploy first. A provider in the same stack is found without it.
//   - ServiceTimeout is how long CloudFormation waits: by default 15 minutes,
//     or an hour for a permission set. Lambda's two retries after a crash take three minutes.
package cdk
