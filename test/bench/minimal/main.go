// Command minimal is the least that a custom resource could do: it attaches a
// role's policies, with no lock, ledger or check. The benchmark compares
// start-up with it, so it builds the same SDK clients as the real function.
package main

import (
	"context"
	"fmt"
	"log"
	"runtime"

	"github.com/aws/aws-lambda-go/cfn"
	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	lambdaservice "github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin"
)

func main() {
	cfg, err := config.LoadDefaultConfig(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	client := iam.NewFromConfig(cfg)
	others := []any{ssoadmin.NewFromConfig(cfg), dynamodb.NewFromConfig(cfg), cloudformation.NewFromConfig(cfg), lambdaservice.NewFromConfig(cfg)}
	lambda.Start(cfn.LambdaWrap(func(ctx context.Context, event cfn.Event) (string, map[string]any, error) {
		role := fmt.Sprint(event.ResourceProperties["RoleName"])
		policies, _ := event.ResourceProperties["PolicyArns"].([]any)
		for _, policy := range policies {
			input := &iam.AttachRolePolicyInput{RoleName: &role, PolicyArn: aws.String(fmt.Sprint(policy))}
			if _, err := client.AttachRolePolicy(ctx, input); err != nil {
				return role, nil, err
			}
		}
		return role, nil, nil
	}))
	runtime.KeepAlive(others)
}
