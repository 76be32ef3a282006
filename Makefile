SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help

# Programs that `make tools` installs come before those of the machine.
export PATH := $(CURDIR)/.tools/lint/bin:$(CURDIR)/.tools/controlplane/bin:$(PATH)

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-10s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

.PHONY: build
build: ## Build trimtab and trimtabctl into bin/
	go build -o bin/ ./cmd/...

# End-to-end tests run programs that Go's test cache cannot see, hence -count=1.
.PHONY: test
test: ## Run the unit, sandbox and end-to-end tests
	go test -vet=off -count=1 -timeout 20m ./...

.PHONY: lint
lint: ## Run go vet, golangci-lint and shellcheck
	go vet ./...
	golangci-lint run ./...
	shellcheck .ci/run $$(git ls-files '*.sh')

.PHONY: generate
generate: ## Regenerate code, CRDs, plain manifests and reference pages
	go generate ./...
	manifests/generate.sh

.PHONY: verify
verify: ## Fail if go.mod is untidy or a generated file is out of date
	go mod tidy -diff
	@tree() { git ls-files -z --cached --others --exclude-standard | sort -z | xargs -0 cksum; }; \
	before=$$(tree); $(MAKE) --no-print-directory generate; \
	diff <(echo "$$before") <(tree) || { echo "These files were out of date; commit what make generate wrote."; exit 1; }

.PHONY: tools
tools: .tools/lint .tools/controlplane ## Install the linters and the control plane into .tools/ with micromamba

.tools/lint:
	micromamba create --yes --quiet --channel conda-forge --prefix $(CURDIR)/$@ golangci-lint=2.12 shellcheck

.tools/controlplane: test/controlplane/packages.txt
	micromamba create --yes --quiet --channel conda-forge --prefix $(CURDIR)/$@ $$(cat $<)
