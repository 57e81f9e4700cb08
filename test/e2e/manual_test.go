//go:build e2e

package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"
)

// shell runs scripts in the project's root, with the AWS CLI pointed at a new moto.
func shell(t *testing.T) func(script string) string {
	environment := []string{
		"AWS_ENDPOINT_URL=" + startMoto(t).url, "AWS_PAGER=", "AWS_DEFAULT_OUTPUT=text",
		"BEFORE_THE_DAMAGE=" + time.Now().UTC().Format(time.RFC3339),
	}
	return func(script string) string {
		t.Helper()
		return strings.TrimSpace(run(t, environment, "sh", "-euc", script))
	}
}

// awsBlocks is a page's blocks of aws commands.
func awsBlocks(t *testing.T, page string, want int) (blocks []string) {
	t.Helper()
	text, err := os.ReadFile("../../docs/" + page)
	must(t, err)
	for _, match := range regexp.MustCompile("```sh\n([^`]*\\baws [^`]*)").FindAllStringSubmatch(string(text), -1) {
		blocks = append(blocks, match[1])
	}
	if len(blocks) != want {
		t.Fatalf("%s has %d blocks of aws commands, want %d", page, len(blocks), want)
	}
	return blocks
}

func TestTheInstallGuidesAWSCommands(t *testing.T) {
	sh, blocks := shell(t), awsBlocks(t, "install.md", 2)
	smoke, plain := blocks[0], blocks[1]

	sh("make dist; aws s3 mb s3://artifacts")
	folder := t.TempDir()
	must(t, os.CopyFS(folder, os.DirFS("../../dist")))
	sh("cd '" + folder + "'\n" + strings.ReplaceAll(plain, "BUCKET", "artifacts"))
	if tables := sh("aws dynamodb list-tables --query TableNames"); tables != "policylatch" {
		t.Errorf("the install made the tables %q", tables)
	}

	// moto needs Docker to run a custom resource, so this stops at the change set.
	// TestSamconfigAllowsTheSmokeStack deploys it.
	deploy, remove, _ := strings.Cut(smoke, "\n")
	sh(deploy + " --no-execute-changeset")
	const stacks = "aws cloudformation describe-stacks --query 'Stacks[?StackStatus!=`DELETE_COMPLETE`].StackName'"
	if got := sh(stacks); !strings.Contains(got, "policylatch-smoke") {
		t.Errorf("after %s the stacks are %q", deploy, got)
	}
	sh(remove)
	if got := sh(stacks); got != "policylatch" {
		t.Errorf("after %s the stacks are %q", remove, got)
	}
}

const installedInMoto = `
aws cloudformation create-stack --stack-name policylatch --capabilities CAPABILITY_IAM --template-body '{"Resources": {"Role": {
  "Type": "AWS::IAM::Role", "Properties": {"RoleName": "provider", "Path": "/policylatch/", "AssumeRolePolicyDocument": {}}}}}'
aws dynamodb create-table --table-name policylatch --billing-mode PAY_PER_REQUEST \
  --attribute-definitions AttributeName=pk,AttributeType=S AttributeName=sk,AttributeType=S \
  --key-schema AttributeName=pk,KeyType=HASH AttributeName=sk,KeyType=RANGE
`

func TestTheOperationsGuidesAWSCommands(t *testing.T) {
	afterEachBlock := []struct{ command, want string }{
		{"aws iam list-role-policies --role-name provider --query PolicyNames", "stop"},
		{"aws iam list-role-policies --role-name provider --query PolicyNames", ""},
		{"aws dynamodb describe-time-to-live --table-name policylatch-restored --query TimeToLiveDescription.TimeToLiveStatus", "ENABLED"},
		{"aws dynamodb list-tables --query TableNames", "policylatch-restored"},
	}
	sh := shell(t)
	sh(installedInMoto)
	for i, block := range awsBlocks(t, "operations.md", len(afterEachBlock)) {
		sh(block)
		if got := sh(afterEachBlock[i].command); got != afterEachBlock[i].want {
			t.Errorf("after %s: got %q, want %q", block, got, afterEachBlock[i].want)
		}
	}
}
