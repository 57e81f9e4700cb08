// Command bootstrap is the Lambda function, for the provided.al2023 runtime.
package main

import (
	"context"
	"log/slog"
	"os"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/policylatch/policylatch/handler"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/version"
)

func main() {
	// The app id puts the release in the user agent of each call that CloudTrail records.
	cfg, err := config.LoadDefaultConfig(context.Background(), config.WithAppID("policylatch-"+version.Version))
	if err != nil {
		slog.New(slog.NewJSONHandler(os.Stdout, nil)).Error("cannot configure the AWS SDK", "error", err.Error())
		os.Exit(1)
	}
	lambda.Start(handler.New(cfg, attach.Getenv(os.LookupEnv), os.Stdout))
}
