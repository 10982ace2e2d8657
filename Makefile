# Every target builds with one set of flags: each other set costs a cold build. Without this tag
# kustomize imports Go's plugin package, which keeps the linker from dropping dead code.
export GOFLAGS := $(sort $(GOFLAGS) -tags=kustomize_disable_go_plugin_support)
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -s -w -X fleet/internal/cli.version=$(VERSION)

# Programs that aren't on PATH are installed from conda-forge into .tools.
export PATH := $(PATH):$(CURDIR)/.tools/bin
SERVERS := kube-apiserver=kubernetes-server=1.34.3 kube-controller-manager=kubernetes-server=1.34.3 etcd=etcd
NODE := kubelet=kubernetes-node=1.34.3 kubeadm=kubernetes-node=1.34.3 kube-scheduler=kubernetes-server=1.34.3 kubectl=kubernetes-client=1.34.3
DATABASE := initdb=postgresql postgres=postgresql

.PHONY: build install dist test-install demo simulate test test-node faults lint bench servers generate clean

build:
	go build -ldflags '$(LDFLAGS)' -o bin/fleet ./cmd/fleet

# Into $(PREFIX)/bin if PREFIX is given, else GOBIN if that is set, else ~/.local/bin.
BINDIR ?= $(if $(PREFIX),$(PREFIX)/bin,$(or $(shell go env GOBIN),$(HOME)/.local/bin))

install: build
	install -d "$(DESTDIR)$(BINDIR)"
	install -m 755 bin/fleet "$(DESTDIR)$(BINDIR)/fleet"

# Each platform but this one costs a cold build: make dist PLATFORMS="linux/arm64 darwin/arm64"
PLATFORMS ?= $(shell go env GOOS)/$(shell go env GOARCH)
DIST ?= dist
SHA256 = $(if $(shell command -v sha256sum),sha256sum,shasum -a 256)
UNSUPPORTED = $(filter-out linux/% darwin/%,$(PLATFORMS))

# Starting from a copy of bin/fleet spares the link when that is up to date.
dist:
	$(if $(UNSUPPORTED),$(error fleet runs on linux/ARCH and darwin/ARCH, not $(UNSUPPORTED)))
	@set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; name=fleet-$(subst /,-,$(VERSION))-$$os-$$arch; stage="$(DIST)/$$name"; \
		mkdir -p "$$stage"; \
		cp LICENSE README.md $(wildcard bin/fleet) "$$stage"; \
		GOOS=$$os GOARCH=$$arch go build -ldflags '$(LDFLAGS)' -o "$$stage/fleet" ./cmd/fleet; \
		tar -C "$(DIST)" -czf "$$stage.tar.gz" "$$name"; \
		rm -r "$$stage"; \
		echo "$$stage.tar.gz"; \
	done
	cd "$(DIST)" && $(SHA256) fleet-*.tar.gz > checksums.txt

# Installs from a clone of HEAD, which compiles and links fleet once more.
test-install: servers
	go test -count=1 -timeout 30m -run Install ./test/packaging

servers:
	@scripts/need $(SERVERS)
	@go build -C test/coredns -ldflags '-s -w' -o $(CURDIR)/.tools/bin/coredns tool

demo: servers build
	bin/fleet sandbox up
	bin/fleet up --all --yes

# The core imports only the standard library, so the race detector costs it no cold build.
CORE := $(addprefix ./internal/,record plan reconcile rollout simulation)

simulate:
	go test -count=1 -race $(CORE)

test: simulate servers build
	@scripts/need actionlint=actionlint openssl=openssl $(DATABASE)
	FLEET_TEST_BINARY=$(CURDIR)/bin/fleet go test -count=1 -p 2 -parallel 3 -timeout 30m -skip 'TestInstallFromAClone|^TestHistories$$' ./...
	FLEET_TEST_BINARY=$(CURDIR)/bin/fleet go test -C test/export -count=1 -parallel 3 -timeout 30m ./...

# DNS on real nodes. It needs root, and Debian's packages that .ci/run names.
test-node: servers build
	@scripts/need $(NODE)
	PATH="$(CURDIR)/.tools/bin:$$PATH" FLEET_TEST_BINARY=$(CURDIR)/bin/fleet go test -tags kustomize_disable_go_plugin_support,node -count=1 -parallel 3 -timeout 30m -v ./test/node

# Every seeded kill point; `make test` runs a few.
faults: servers build
	@scripts/need $(DATABASE)
	FLEET_TEST_BINARY=$(CURDIR)/bin/fleet FLEET_TEST_FAULTS=all go test -count=1 -parallel 4 -timeout 90m -v ./test/faults

# golangci-lint's cache holds findings with their absolute paths, so two checkouts can't share one.
lint: export GOLANGCI_LINT_CACHE = $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/fleet-lint$(CURDIR)
lint:
	@scripts/need golangci-lint=golangci-lint=2.12
	go vet -tags kustomize_disable_go_plugin_support,node ./...
	golangci-lint run ./...
	cd test/export && go vet ./... && golangci-lint run ./...
	cd test/coredns && go vet ./... && golangci-lint run ./...

# The stock CLI, for the textbook program. The Automation API refuses one with no version.
PULUMI := github.com/pulumi/pulumi
PULUMI_VERSION = $(shell go list -m -f '{{.Version}}' $(PULUMI)/pkg/v3)

# BENCH takes the flags of ./bench, such as BENCH='-parts fleet,helmfile -runs 5'.
bench: servers build
	@scripts/need helm=kubernetes-helm=3.19 helmfile=helmfile
	go build -ldflags '-s -w' -o bin/ ./bench ./bench/textbook
	go build -ldflags '-s -w -X $(PULUMI)/sdk/v3/go/common/version.Version=$(PULUMI_VERSION)' -o bin/ $(PULUMI)/pkg/v3/cmd/pulumi
	go build -ldflags '-s -w' -o bin/pulumi-resource-kubernetes ./bench/provider
	bin/bench $(BENCH)

generate:
	go generate ./...

clean:
	-test ! -x bin/fleet || bin/fleet sandbox down
	rm -rf bin dist
