// Package policylatch holds the provider's CloudFormation template, so that Go
// code can read it outside a checkout. The function is in package handler, and
// the CDK constructs are in package cdk.
package policylatch

import _ "embed"

// Template is template.yaml, the one definition of the provider and its role.
//
//go:embed template.yaml
var Template string
