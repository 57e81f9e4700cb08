SEEDS ?= 5000
FIRST ?= 1

# The command's platforms in dist/. From an empty cache, each but linux-arm64 (the function's) compiles the AWS SDK again.
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64 windows-arm64

VERSION := $(shell sed -n 's/^const Version = "\(.*\)"$$/\1/p' internal/version/version.go)
TOOLS := .tools
# The same source and Go version give the same bytes.
BUILD_RELEASE := CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags "-s -w"
BUILD_LAMBDA := GOOS=linux GOARCH=arm64 $(BUILD_RELEASE) -tags lambda.norpc
CHECKSUMS := cd dist && rm -f SHA256SUMS && $$(command -v sha256sum || echo shasum -a 256) * >../build/SHA256SUMS && mv ../build/SHA256SUMS .
RACE = $(shell [ "$$(go env CGO_ENABLED)" = 1 ] && command -v "$$(go env CC)" >/dev/null && echo -race)
# The constructs start no goroutines, and the CDK is slow to compile a second time for the race detector.
CDK_PACKAGES := ./cdk/... ./examples/cdk/...
OTHER_PACKAGES = $(shell go list ./... | grep -Ev '/cdk(/|$$)')
SAMPLING_PACKAGES = $(sort $(dir $(shell grep -rl --include='*_test.go' --exclude-dir='.?*' --exclude-dir=packages 'testing\.Short()' .)))
# go test starts packages in the order named. This one takes longest and uses one core, so the rest run beside it.
START_FIRST := ./test/scenarios
# make lint runs vet, which would otherwise analyse every dependency again for each way of compiling it.
GO_TEST := go test -vet=off
TEMPLATES = template.yaml $(shell find examples \( -name cdk -o -name node_modules \) -prune -o \( -name '*.yaml' -o -name '*.yml' -o -name '*.json' \) -print | sort)
WITH_TOOLS := scripts/with-tools
LIBRARY := packages/cdk-policylatch
LIBRARY_NPM := $(WITH_TOOLS) npm --silent --prefix $(LIBRARY)
PYTHON_TOOLS := $(TOOLS)/python/bin

.PHONY: help build test test-go test-long test-race test-sweeps test-cdk test-library demo lint lint-go lint-others e2e e2e-cdk consumer soak denials large mutants bench
.PHONY: version function-zip dist packages tools clean build-Function build-OnFailureFunction
.DELETE_ON_ERROR:

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-10s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build the Lambda binary and the command into build/
	$(BUILD_LAMBDA) -o build/bootstrap ./cmd/bootstrap
	go build -o build/policylatch ./cmd/policylatch

demo: ## Deploy the examples on the simulator (needs only Go)
	@scripts/demo

test: test-go test-cdk ## Run the tests, with a sample of each long sweep (needs only Go)

test-go:
	@echo "$(GO_TEST) -short (all but the CDK packages)"
	@$(GO_TEST) -short $(START_FIRST) $(OTHER_PACKAGES)

test-long: test-race test-sweeps denials ## Run the long sweeps whole, and the race detector

# The race detector makes a simulation eight times as slow, so it gets only the sample. It
# cannot see into the built command, which is what the two packages that are left out test.
test-race:
	@echo "$(GO_TEST) $(RACE) -short (all but the CDK packages and those of the built command)"
	@$(GO_TEST) $(RACE) -short $(START_FIRST) $(filter-out %/cmd/policylatch %/cli/offline,$(OTHER_PACKAGES))

test-sweeps:
	$(GO_TEST) -timeout 25m $(START_FIRST) $(SAMPLING_PACKAGES)
	$(GO_TEST) ./test/orgchaos -run TestCrashSweep -every 1

# Go's test cache cannot see what Node reads, so it is not used.
test-cdk:
	@$(WITH_TOOLS) sh -c 'command -v node' >/dev/null || echo "Node.js is not installed, so the CDK tests will be skipped."
	$(WITH_TOOLS) $(GO_TEST) -count=1 $(CDK_PACKAGES)

test-library: packages
	$(LIBRARY_NPM) test

lint: lint-go lint-others ## Lint and type-check all the code, templates, workflows and scripts

# golangci-lint caches findings with their absolute paths, which the exclusions of a checkout
# elsewhere do not match. So each place has its own cache, and is entered by its real path.
lint-go: $(TOOLS)/lint/.done
	cd "$(CURDIR)" && GOLANGCI_LINT_CACHE="$(CURDIR)/$(TOOLS)/lint/cache$(CURDIR)" $(WITH_TOOLS) golangci-lint run
	go run ./scripts/typecheck ./cmd/policylatch darwin windows

lint-others: $(TOOLS)/lint/.done $(TOOLS)/aws/.done packages
	$(LIBRARY_NPM) run lint
	$(PYTHON_TOOLS)/ruff check --no-cache --exclude $(TOOLS),packages .
	$(WITH_TOOLS) scripts/cfn-lint $(TEMPLATES)
	$(WITH_TOOLS) actionlint
	$(WITH_TOOLS) shellcheck .ci/run $$(grep -lsE '^#!.*sh$$' scripts/*)

# The manual's commands include make dist, of which these tests use only the function and the templates.
e2e: $(TOOLS)/aws/.done $(TOOLS)/awscli/.done $(TOOLS)/npm/.done $(TOOLS)/bin/aws-lambda-rie ## Test against AWS's Lambda emulator, moto and dynalite
	PLATFORMS= $(WITH_TOOLS) $(GO_TEST) -tags e2e -count=1 -v ./test/e2e

e2e-cdk: $(TOOLS)/aws/.done $(TOOLS)/npm/.done test-library ## Test both CDK libraries with the real cdk command and cfn-lint, skipping nothing
	POLICYLATCH_TEST_CDK=required $(MAKE) --no-print-directory test-cdk

consumer: $(TOOLS)/node/.done ## Use the last commit from a new module outside the checkout
	$(WITH_TOOLS) scripts/consumer

soak: ## Run the whole-system simulations for SEEDS seeds (default 5000) from FIRST
	go test ./test/chaos ./test/orgchaos -run TestSeeds -v -timeout 0 -first=$(FIRST) -seeds=$(SEEDS)

denials: ## Deny and time out every AWS call of every subcommand, not only one of each kind
	$(GO_TEST) ./internal/cli -run NeverPasses -every-call -timeout 25m

large: $(TOOLS)/tofu/.done ## Run the built command, and the moves from other tools, on 120 accounts in real time
	$(GO_TEST) ./cmd/policylatch -run 'LargeOrganisation|Moving.*Assignments' -full-size -opentofu "$(CURDIR)/$(TOOLS)/tofu" -v -timeout 1h

mutants: ## Check that the tests catch planted bugs
	go run ./test/mutants

bench: $(TOOLS)/tofu/.done ## Measure against OpenTofu on the simulator
	go run ./test/bench -tofu $(TOOLS)/tofu
	go test -run '^$$' -bench 'Diff(OneTarget|Assignments|SmallMaps)' -benchtime 1x ./internal/cli/offline

version: ## Print the version, which is set in internal/version
	@echo $(VERSION)

function-zip:
	$(BUILD_LAMBDA) -o build/bootstrap ./cmd/bootstrap
	go run ./scripts/zip build/bootstrap build/function.zip

dist: function-zip ## Build the function, the templates and the command for PLATFORMS into dist/
	mkdir -p dist && rm -f dist/policylatch*
	cp build/function.zip dist/policylatch.zip
	sed -e 's|CodeUri: \.$$|CodeUri: policylatch.zip|' -e '/^    Metadata:$$/{N;/BuildMethod: makefile/d;}' template.yaml >dist/template.yaml
	go run ./scripts/stackset >dist/stackset.yaml
	set -e; for platform in $(PLATFORMS); do \
	  export GOOS=$${platform%-*} GOARCH=$${platform#*-}; \
	  command=build/$$platform/policylatch$$(go env GOEXE); \
	  $(BUILD_RELEASE) -o $$command ./cmd/policylatch; \
	  unset GOOS GOARCH; \
	  go run ./scripts/zip $$command dist/policylatch-$$platform.zip; \
	done
	$(CHECKSUMS)

# The wheel is built with the setuptools of tools/python.yml, which is newer than the one that jsii asks for.
packages: function-zip $(LIBRARY)/node_modules/.done $(TOOLS)/python/.done ## Build the CDK library for npm and Python into dist/
	rm -rf $(addprefix $(LIBRARY)/,assets lib dist) dist/cdk* && mkdir -p dist $(LIBRARY)/assets
	cp build/function.zip $(LIBRARY)/assets
	GOOS=wasip1 GOARCH=wasm $(BUILD_RELEASE) -buildmode=c-shared -o $(LIBRARY)/assets/rules.wasm ./internal/spec/synthesis/wasm
	go run ./scripts/stackset -json >$(LIBRARY)/assets/template.json
	grep -q '^  "version": "$(VERSION)"' $(LIBRARY)/package.json || $(LIBRARY_NPM) version --no-git-tag-version $(VERSION)
	$(LIBRARY_NPM) run build
	$(WITH_TOOLS) npm --silent pack ./$(LIBRARY) --pack-destination dist
	$(LIBRARY_NPM) run python
	SOURCE_DATE_EPOCH=315532800 $(PYTHON_TOOLS)/python -m build --quiet --wheel --no-isolation --skip-dependency-check --outdir dist $(LIBRARY)/dist/python
	$(CHECKSUMS)

tools: $(foreach tool,aws awscli lint npm python,$(TOOLS)/$(tool)/.done) $(TOOLS)/bin/aws-lambda-rie $(LIBRARY)/node_modules/.done ## Install what lint, e2e and packages use (needs micromamba)

clean: ## Remove what was built
	rm -rf build dist .aws-sam examples/cdk/cdk.out $(addprefix $(LIBRARY)/,assets lib dist .jsii API.md)

# sam build calls build-<logical id>.
build-Function build-OnFailureFunction:
	$(BUILD_LAMBDA) -o "$(ARTIFACTS_DIR)/bootstrap" ./cmd/bootstrap

$(TOOLS)/%/.done: tools/%.yml
	@command -v micromamba >/dev/null || { echo "Install micromamba: it fetches the tools in $< from conda-forge." >&2; exit 1; }
	rm -rf $(@D)
	micromamba create --yes --quiet --override-channels -c conda-forge --prefix "$(CURDIR)/$(@D)" --file $<
	touch $@

$(TOOLS)/npm/.done: tools/package.json tools/package-lock.json $(TOOLS)/node/.done
	mkdir -p $(@D) && cp tools/package.json tools/package-lock.json $(@D)
	$(WITH_TOOLS) npm ci --prefix $(@D) --ignore-scripts --no-audit --no-fund
	touch $@

$(LIBRARY)/node_modules/.done: $(LIBRARY)/package-lock.json $(TOOLS)/node/.done
	$(WITH_TOOLS) npm ci --prefix $(LIBRARY) --ignore-scripts --no-audit --no-fund
	touch $@

$(TOOLS)/bin/aws-lambda-rie: tools/go.mod tools/go.sum
	go build -C tools -o "$(CURDIR)/$@" github.com/aws/aws-lambda-runtime-interface-emulator/cmd/aws-lambda-rie
