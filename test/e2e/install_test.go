//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	cfntypes "github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	ddbtypes "github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
)

var credentials = aws.Credentials{AccessKeyID: "test", SecretAccessKey: "test"}

// installation is policylatch as template.yaml makes it on moto, with the built
// function running under the emulator in the environment that the template gave it.
type installation struct {
	aws      aws.Config
	moto     server
	emulator server
}

func install(t *testing.T, parameters map[string]string) *installation {
	in := &installation{moto: startMoto(t)}
	in.aws = aws.Config{
		Region: "us-east-1", BaseEndpoint: &in.moto.url,
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return credentials, nil }),
	}

	bootstrap := buildFunction(t)
	run(t, nil, "go", "run", "./scripts/zip", bootstrap, bootstrap+".zip")
	code, err := os.ReadFile(bootstrap + ".zip")
	must(t, err)
	in.s3(t, http.MethodPut, "code", nil)
	in.s3(t, http.MethodPut, "code/policylatch.zip", code)
	in.s3(t, http.MethodPut, "responses", nil)
	template := run(t, nil, "python", "test/e2e/testdata/transform.py", "template.yaml", "s3://code/policylatch.zip")
	in.createStack(t, "policylatch", template, parameters)

	function, err := lambda.NewFromConfig(in.aws).GetFunctionConfiguration(t.Context(),
		&lambda.GetFunctionConfigurationInput{FunctionName: new("policylatch")})
	must(t, err)
	in.checkRoleAndTable(t, function)
	// Waking a parked event takes an asynchronous invocation, which the emulator lacks. With no queue, the function waits in place.
	delete(function.Environment.Variables, "POLICYLATCH_QUEUE")
	environment := []string{"AWS_ENDPOINT_URL=" + in.moto.url, "POLICYLATCH_RESPONSE_HOSTS=127.0.0.1"}
	for name, value := range function.Environment.Variables {
		environment = append(environment, name+"="+value)
	}
	in.emulator = startEmulator(t, bootstrap, environment)
	return in
}

// buildFunction builds the function for this machine, and returns its path.
func buildFunction(t *testing.T) string {
	bootstrap := filepath.Join(t.TempDir(), "bootstrap")
	run(t, nil, "go", "build", "-tags", "lambda.norpc", "-o", bootstrap, "./cmd/bootstrap")
	return bootstrap
}

func (in *installation) checkRoleAndTable(t *testing.T, function *lambda.GetFunctionConfigurationOutput) {
	t.Helper()
	name, underPath := strings.CutPrefix(*function.Role, "arn:aws:iam::"+account+":role/policylatch/")
	if !underPath {
		t.Fatalf("the function's role is %s", *function.Role)
	}
	policy, err := iam.NewFromConfig(in.aws).GetRolePolicy(t.Context(), &iam.GetRolePolicyInput{RoleName: &name, PolicyName: new("policylatch")})
	must(t, err)
	if !strings.Contains(*policy.PolicyDocument, "AmazonKinesis") {
		t.Errorf("the role's policy lacks the allowed policies: %s", *policy.PolicyDocument)
	}
	table, err := dynamodb.NewFromConfig(in.aws).DescribeTable(t.Context(),
		&dynamodb.DescribeTableInput{TableName: new(function.Environment.Variables["POLICYLATCH_TABLE"])})
	must(t, err)
	if mode := table.Table.BillingModeSummary.BillingMode; mode != ddbtypes.BillingModePayPerRequest {
		t.Errorf("the table's billing mode is %s", mode)
	}
}

func (in *installation) createStack(t *testing.T, name, template string, parameters map[string]string) (id string) {
	t.Helper()
	input := &cloudformation.CreateStackInput{
		StackName: &name, TemplateBody: &template, Capabilities: []cfntypes.Capability{cfntypes.CapabilityCapabilityNamedIam},
	}
	for key, value := range parameters {
		input.Parameters = append(input.Parameters, cfntypes.Parameter{ParameterKey: &key, ParameterValue: &value})
	}
	stack, err := cloudformation.NewFromConfig(in.aws).CreateStack(t.Context(), input)
	must(t, err)
	return *stack.StackId
}

func (in *installation) presign(t *testing.T, method, path string, at time.Time) string {
	t.Helper()
	request, err := http.NewRequest(method, in.moto.url+"/"+path+"?X-Amz-Expires=7200", nil)
	must(t, err)
	url, _, err := v4.NewSigner().PresignHTTP(t.Context(), credentials, request, "UNSIGNED-PAYLOAD", "s3", in.aws.Region, at)
	must(t, err)
	return url
}

func (in *installation) s3(t *testing.T, method, path string, body []byte) []byte {
	t.Helper()
	return fetch(t, method, in.presign(t, method, path, time.Now()), body)
}

// invoke runs the function and fails the test if it returns an error.
func (in *installation) invoke(t *testing.T, payload []byte) {
	t.Helper()
	if result := fetch(t, http.MethodPost, in.emulator.url+"/2015-03-31/functions/function/invocations", payload); bytes.Contains(result, []byte("errorMessage")) {
		t.Fatalf("the function returned %s", result)
	}
}

func fetch(t *testing.T, method, url string, body []byte) []byte {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, bytes.NewReader(body))
	must(t, err)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	result, err := io.ReadAll(response.Body)
	must(t, err)
	if response.StatusCode != http.StatusOK {
		t.Fatalf("%s %s: %s\n%s", method, request.URL.Path, response.Status, result)
	}
	return result
}
