// Command sandbox serves a simulated AWS account on this machine, with policylatch installed
// in it, for the AWS CLI and the policylatch command. Its arguments are the provider's
// parameters, as Name=value. It prints the variables that point a shell at it.
//
// The account manages a small organisation, which has the groups okta-sre and okta-developers.
package main

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/cfnapi"
	"github.com/policylatch/policylatch/internal/sim/world"
	"github.com/policylatch/policylatch/internal/spec/install"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		os.Exit(1)
	}
}

func run(arguments []string) error {
	parameters := map[string]string{"IdentityCenterRegion": "none"}
	for _, argument := range arguments {
		name, value, found := strings.Cut(argument, "=")
		if !found {
			return fmt.Errorf("%q is not of the form Name=value", argument)
		}
		parameters[name] = value
	}
	if _, err := install.Evaluate(install.Site{}, parameters); err != nil {
		return err
	}
	w := world.New(world.Options{Install: parameters, Queue: true, MaxEventAge: 3300 * time.Second})
	defer w.Close()
	populate(w.Cloud)
	cfnapi.Serve(w.Cloud, w.Engine, cfnapi.Options{Synchronous: true})
	defer w.ReconcileEvery(5 * time.Minute)()
	server := httptest.NewServer(w.Cloud)
	defer server.Close()

	fmt.Printf("export AWS_ENDPOINT_URL=%s AWS_REGION=%s AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test AWS_EC2_METADATA_DISABLED=true; "+
		"unset AWS_PROFILE AWS_SESSION_TOKEN\n", server.URL, w.Cloud.Region)
	fmt.Fprintln(os.Stderr, "Paste that line into another shell. Everything is simulated, and is forgotten when you press Ctrl-C.")
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	<-ctx.Done()
	return nil
}

func populate(cloud *awssim.Cloud) {
	for _, account := range [][2]string{{"shop", "Root/Prod"}, {"pci-vault", "Root/Prod"}, {"shop-eu", "Root/Prod/Eu"}, {"dev-a", "Root/Dev"}, {"dev-b", "Root/Dev"}} {
		cloud.Org.AddAccount(account[0], account[1])
	}
	cloud.Directory.AddGroup("okta-sre", cloud.Directory.AddUser("ana"))
	cloud.Directory.AddGroup("okta-developers", cloud.Directory.AddUser("ben"))
}
