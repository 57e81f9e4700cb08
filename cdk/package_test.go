package cdk_test

import (
	"archive/zip"
	"bytes"
	"debug/elf"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go/runtime"
	"github.com/google/go-cmp/cmp"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/version"
)

const (
	tarballName = "cdk-policylatch-" + version.Version + ".tgz"
	wheelPath   = "../dist/cdk_policylatch-" + version.Version + "-py3-none-any.whl"
)

// userApp is a CDK app outside the checkout, whose commands see Node and no Go.
type userApp struct {
	t         *testing.T
	dir, path string
}

func newUserApp(t *testing.T) userApp {
	nodeDir, err := filepath.Abs("../.tools/node/bin")
	must(t, err)
	tarball, err := filepath.Abs("../dist/" + tarballName)
	must(t, err)
	app := userApp{t: t, dir: t.TempDir()}
	app.path = filepath.Join(app.dir, "node_modules", ".bin") + string(os.PathListSeparator) + nodeDir
	app.run("! command -v go && ! command -v docker")

	// The versions that the project pins are in npm's cache already.
	var library, tools struct{ Dependencies, DevDependencies map[string]string }
	readJSON(t, libraryDir+"/package.json", &library)
	readJSON(t, "../tools/package.json", &tools)
	install := "npm install --prefer-offline --no-audit --no-fund '" + tarball + "' aws-cdk@" + tools.Dependencies["aws-cdk"]
	for _, name := range []string{"aws-cdk-lib", "constructs", "cdk-nag", "typescript"} {
		install += " " + name + "@" + library.DevDependencies[name]
	}
	app.write("package.json", `{"private": true}`)
	app.run(install)
	return app
}

func (a userApp) write(name, content string) {
	must(a.t, os.WriteFile(filepath.Join(a.dir, name), []byte(content), 0o600))
}

func (a userApp) run(line string) {
	command := exec.Command("/bin/sh", "-c", line)
	command.Dir, command.Env = a.dir, append(os.Environ(), "PATH="+a.path)
	stdout(a.t, command)
}

func readText(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(text)
}

// manualSample is the first block of a language in a page of the manual.
func manualSample(t *testing.T, page, language string) string {
	t.Helper()
	_, rest, found := strings.Cut(readText(t, "../docs", page), "```"+language+"\n")
	if !found {
		t.Fatalf("%s has no %s sample", page, language)
	}
	code, _, _ := strings.Cut(rest, "```")
	return code
}

func TestANewTypeScriptAppUsesTheTarballWithoutGo(t *testing.T) {
	needPackages(t)
	app := newUserApp(t)
	app.write("app.mts", readText(t, libraryDir, "test/app.mts"))
	app.write("manual.mts", manualSample(t, "cdk.md", "ts"))
	app.write("organisation.mts", readText(t, "../examples/cdk/organisation/app.mts"))
	app.run("tsc --strict --skipLibCheck --module node20 app.mts manual.mts organisation.mts")
	// --strict fails on a warning too. The app applies cdk-nag.
	const synthesise = "cdk synth --quiet --strict --no-notices --no-lookups --app 'node app.mjs' "
	app.run(synthesise + "--output first")
	app.run(synthesise + "--output moved --context moved=true")
	app.run("CDK_OUTDIR=manual node manual.mjs")
	app.run("cdk synth --quiet --strict --no-notices --no-lookups --app 'node organisation.mts' --output organisation")
	provider := filepath.Join(app.dir, "first", "policylatch.template.json")

	t.Run("cdk-nag and cfn-lint pass", func(t *testing.T) {
		report := readText(t, app.dir, "first", "AwsSolutions--policylatch-NagReport.csv")
		if !strings.Contains(report, `"Compliant"`) || strings.Contains(report, "Non-Compliant") {
			t.Errorf("cdk-nag's report:\n%s", report)
		}
		templates, err := filepath.Glob(filepath.Join(app.dir, "*", "*.template.json"))
		must(t, err)
		stdout(t, exec.Command("../scripts/cfn-lint", templates...))
	})

	t.Run("the asset is the built function", func(t *testing.T) {
		assets, err := filepath.Glob(filepath.Join(app.dir, "first", "asset.*.zip"))
		if err != nil || len(assets) != 1 {
			t.Fatalf("assets: %v, %v", assets, err)
		}
		hash := strings.TrimPrefix(filepath.Base(assets[0]), "asset.")
		if n := strings.Count(readText(t, provider), `"S3Key": "`+hash+`"`); n != 2 {
			t.Errorf("%d functions use the asset, want 2", n)
		}
		bootstrap := readFromZip(t, assets[0], "bootstrap")
		binary, err := elf.NewFile(bytes.NewReader(bootstrap))
		if must(t, err); binary.Machine != elf.EM_AARCH64 {
			t.Errorf("the binary is for %v", binary.Machine)
		}
		if stamp := "policylatch-" + version.Version; !bytes.Contains(bootstrap, []byte(stamp)) {
			t.Errorf("the binary does not hold %s", stamp)
		}
	})

	t.Run("it deploys, and a move to another scope detaches nothing", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, allowLists(t, provider), "ecsTaskRole")
			deploy(t, w, readText(t, app.dir, "first", "orders.template.json"))
			wantAttached(t, w, awssim.Role, "ecsTaskRole", snsARN, kinesisARN)

			var requests []stacksim.Action
			for _, exchange := range deploy(t, w, readText(t, app.dir, "moved", "orders.template.json")).Exchanges {
				requests = append(requests, exchange.RequestType)
			}
			if diff := cmp.Diff([]stacksim.Action{stacksim.Create, stacksim.Delete}, requests); diff != "" {
				t.Errorf("the move was not a rename (-want +got):\n%s", diff)
			}
			for _, call := range w.Cloud.Calls() {
				if strings.Contains(call.String(), "DetachRolePolicy") {
					t.Errorf("the move made the call %s", call)
				}
			}
			wantAttached(t, w, awssim.Role, "ecsTaskRole", snsARN, kinesisARN)
			wantAttached(t, w, awssim.Role, "orders-worker", kinesisARN)
			destroy(t, w)
			wantAttached(t, w, awssim.Role, "ecsTaskRole")
		})
	})

	t.Run("the manual's sample deploys", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, allowLists(t, filepath.Join(app.dir, "manual", "policylatch.template.json")), "ecsTaskRole")
			deploy(t, w, readText(t, app.dir, "manual", "app.template.json"))
			wantAttached(t, w, awssim.Role, "ecsTaskRole", snsARN)
		})
	})

	t.Run("the example organisation deploys", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, allowLists(t, filepath.Join(app.dir, "organisation", "policylatch.template.json")))
			assignments := addOrganisation(w)
			template := readText(t, app.dir, "organisation", "access.template.json")
			result, err := w.Deploy("app", template, map[string]string{"InstanceArn": w.Cloud.SSO.InstanceARN}, stacksim.Options{})
			if must(t, err); !result.OK() {
				t.Fatal(result)
			}
			want := []string{
				"ReadOnly developers dev", "ReadOnly developers prod", "ReadOnly sre dev", "ReadOnly sre prod", "ReadOnly sre pci-vault",
				"PowerUser developers dev", "PowerUser sre prod", "PowerUser sre pci-vault",
			}
			if diff := cmp.Diff(want, assignments(), inAnyOrder...); diff != "" {
				t.Errorf("assignments (-want +got):\n%s", diff)
			}
			if set, _ := w.Cloud.SSO.Get("PowerUser"); !slices.Equal(set.Policies, []string{"arn:aws:iam::aws:policy/PowerUserAccess"}) {
				t.Errorf("PowerUser has %v", set.Policies)
			}
			destroy(t, w)
			if left := assignments(); len(left) > 0 {
				t.Errorf("the stack left %v", left)
			}
		})
	})
}

func readFromZip(t *testing.T, path, name string) []byte {
	t.Helper()
	archive, err := zip.OpenReader(path)
	must(t, err)
	defer archive.Close()
	content, err := fs.ReadFile(archive, name)
	must(t, err)
	return content
}

// kernelConstruct is a construct that has no Go binding.
type kernelConstruct struct{ constructs.Construct }

// InKernel is here because jsii takes only a type that has an exported method with a pointer receiver.
func (*kernelConstruct) InKernel() {}

// A jsii package for Python is a thin binding, which has jsii's kernel load the
// JavaScript inside the wheel. Go's runtime drives the same kernel.
func TestTheWheelsLibraryRunsInTheJsiiKernel(t *testing.T) {
	needPackages(t)
	app := awscdk.Stage_Of(newStack(t))
	runtime.Load("cdk-policylatch", version.Version,
		readFromZip(t, wheelPath, "cdk_policylatch/_jsii/cdk-policylatch@"+version.Version+".jsii.tgz"))
	create := func(class string, stack awscdk.Stack, props map[string]any) constructs.Construct {
		construct := &kernelConstruct{}
		runtime.Create(runtime.FQN("cdk-policylatch."+class), []any{stack, class, props}, construct)
		return construct
	}
	stack := awscdk.Stack_Of(app.Node().FindChild(new("app")))
	provider := create("Provider", awscdk.NewStack(app, new("provider"), nil), map[string]any{"allowedPolicies": []string{snsARN}})
	create("RolePolicyAttachment", stack, map[string]any{
		"role": importRole(stack, "web"), "policies": awsPolicies("AmazonSNSFullAccess"), "provider": provider,
	})

	s := synth(t, stack)
	if s.dependsOn[0] != "provider" {
		t.Errorf("the stack depends on %v, not on the provider's", s.dependsOn)
	}
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, nil, "web")
		deploy(t, w, s.text)
		wantAttached(t, w, awssim.Role, "web", snsARN)
	})
}

func TestTheManualsPythonSampleFitsTheWheelsSignatures(t *testing.T) {
	needPackages(t)
	command := exec.Command("python", "testdata/check_calls.py", wheelPath)
	command.Stdin = strings.NewReader(manualSample(t, "cdk.md", "python"))
	if got, want := string(stdout(t, command)), "Provider\nRolePolicyAttachment\n"; got != want {
		t.Errorf("the sample makes %q, want %q", got, want)
	}
}
