package cdk

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3assets"
)

const modulePath = "github.com/policylatch/policylatch"

// functionCode is the function's binary. Its hash is that of the binary, and
// the build is reproducible, so it changes only with the code or the toolchain.
func functionCode() awslambda.Code {
	dir, err := moduleDir()
	if err != nil {
		panic(fmt.Errorf("policylatch: cannot find the function's source; synthesise inside the app's Go module, with go on the PATH: %w", err))
	}
	return awslambda.Code_FromAsset(new(filepath.Join(dir, "cmd", "bootstrap")), &awss3assets.AssetOptions{
		AssetHashType: awscdk.AssetHashType_OUTPUT,
		Bundling: &awscdk.BundlingOptions{
			Local: &localBuild{moduleDir: dir},
			// The CDK requires an image, but uses it only if the local build declines.
			Image: awscdk.DockerImage_FromRegistry(new("scratch")),
		},
	})
}

// moduleDir is where the app's version of this module lies: the checkout, a
// replacement or the module cache. A vendor folder would lack cmd/bootstrap.
func moduleDir() (string, error) {
	for _, args := range [][]string{{"list", "-mod=readonly", "-m"}, {"mod", "download"}} {
		out, err := output(goCommand(append(args, "-json", modulePath)...))
		if err != nil {
			return "", err
		}
		var module struct{ Dir string }
		if err := json.Unmarshal(out, &module); err != nil {
			return "", err
		}
		if module.Dir != "" {
			return module.Dir, nil
		}
	}
	return "", fmt.Errorf("go knows no folder for %s", modulePath)
}

type localBuild struct{ moduleDir string }

// TryBundle builds inside this module, with its own go.mod and go.sum, so that
// the app's go.mod need not list what only the function imports.
func (b *localBuild) TryBundle(outputDir *string, _ *awscdk.BundlingOptions) *bool {
	binary, err := filepath.Abs(filepath.Join(*outputDir, "bootstrap"))
	if err == nil {
		build := goCommand("build", "-mod=readonly", "-tags", "lambda.norpc", "-trimpath", "-buildvcs=false",
			"-ldflags", "-s -w", "-o", binary, "./cmd/bootstrap")
		build.Dir = b.moduleDir
		build.Env = append(build.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH=arm64", "GOWORK=off")
		_, err = output(build)
	}
	if err != nil {
		// Declining would send the CDK to Docker and hide the cause.
		panic(fmt.Errorf("policylatch: cannot build the function: %w", err))
	}
	return new(true)
}

func goCommand(args ...string) *exec.Cmd {
	return exec.Command("go", args...) //nolint:gosec // The arguments are constants and the CDK's output folder.
}

func output(command *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", command, err, &stderr)
	}
	return out, nil
}
