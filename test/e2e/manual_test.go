//go:build e2e

package e2e

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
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
	run(t, nil, "make", "dist", "PLATFORMS=")
	sh, folder := shell(t), t.TempDir()
	must(t, os.CopyFS(folder, os.DirFS("../../dist")))
	in := func(script string) string { t.Helper(); return sh("cd '" + folder + "'\n" + script) }
	_, lists, _ := strings.Cut(codeBlocks(t, "install.md", "With SAM", "sh")[0], "--parameter-overrides")
	pack, deploy, _ := strings.Cut(codeBlocks(t, "install.md", "With plain CloudFormation", "sh")[0], "aws cloudformation deploy")
	in("aws s3 mb s3://artifacts\n" + strings.ReplaceAll(pack, "BUCKET", "artifacts"))
	// moto runs no transform, so AWS's translator runs here.
	packaged := filepath.Join(folder, "packaged.yaml")
	must(t, os.WriteFile(packaged, []byte(run(t, nil, "python", "test/e2e/testdata/transform.py", packaged)), 0o600))
	in("aws cloudformation deploy" + strings.Replace(deploy, "PARAMETERS", lists, 1))

	// The remedy for a failed install must tell a marker with a table from one without.
	findTable := codeBlocks(t, "install.md", "If the install fails", "sh")[0]
	if got := in("export AWS_REGION=eu-west-1\n" + findTable); !strings.HasPrefix(got, "arn:aws:dynamodb:us-east-1:") {
		t.Errorf("from another region, the remedy finds %q", got)
	}
	in(`aws dynamodb update-table --table-name policylatch --no-deletion-protection-enabled
		aws dynamodb delete-table --table-name policylatch`)
	if got := in("{ " + findTable + "} 2>&1 || true"); !strings.Contains(got, "ResourceNotFoundException") {
		t.Errorf("with no table, the remedy finds %q", got)
	}
}

const installedInMoto = `
aws cloudformation create-stack --stack-name policylatch --capabilities CAPABILITY_IAM --template-body '{"Resources": {"Role": {
  "Type": "AWS::IAM::Role", "Properties": {"RoleName": "provider", "Path": "/policylatch/", "AssumeRolePolicyDocument": {}}}}}'
aws dynamodb create-table --table-name policylatch --billing-mode PAY_PER_REQUEST \
  --attribute-definitions AttributeName=pk,AttributeType=S AttributeName=sk,AttributeType=S \
  --key-schema AttributeName=pk,KeyType=HASH AttributeName=sk,KeyType=RANGE
aws iam create-policy --policy-name marker --path /policylatch/ \
  --policy-document '{"Version": "2012-10-17", "Statement": [{"Effect": "Deny", "Action": "*", "Resource": "*"}]}'
`

// cloudTrail stands in for LookupEvents, which moto lacks, with two roles' detaches.
func cloudTrail(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		var events []map[string]any
		for user, role := range map[string]string{"culprit": "ecsTaskRole", "bystander": "other"} {
			events = append(events, map[string]any{"EventId": "1", "EventTime": 1e9, "Username": user, "CloudTrailEvent": `{"requestParameters": ` +
				`{"roleName": "` + role + `", "policyArn": "arn:aws:iam::aws:policy/AmazonSQSFullAccess"}}`})
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"Events": events})
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestTheOperationsGuidesAWSCommands(t *testing.T) {
	afterEachBlock := []struct{ command, want string }{
		{"aws iam list-role-policies --role-name provider --query PolicyNames", "stop"},
		{"aws iam list-role-policies --role-name provider --query PolicyNames", ""},
		{"aws dynamodb describe-time-to-live --table-name policylatch-restored --query TimeToLiveDescription.TimeToLiveStatus", "ENABLED"},
		{"aws dynamodb list-tables --query TableNames", "policylatch-restored"},
	}
	sh := shell(t)
	sh(installedInMoto)
	blocks := awsBlocks(t, "operations.md", 1+len(afterEachBlock))
	if found := sh("export AWS_ENDPOINT_URL=" + cloudTrail(t) + "\n" + blocks[0]); !strings.Contains(found, "culprit") || strings.Contains(found, "bystander") {
		t.Errorf("%s found\n%s", blocks[0], found)
	}
	for i, block := range blocks[1:] {
		sh(block)
		if got := sh(afterEachBlock[i].command); got != afterEachBlock[i].want {
			t.Errorf("after %s: got %q, want %q", block, got, afterEachBlock[i].want)
		}
	}
}
