# Every target builds with Go's default flags: each other set costs a cold build.
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -s -w -X fleet/internal/cli.version=$(VERSION)

# Programs that aren't on PATH are installed from conda-forge into .tools.
export PATH := $(PATH):$(CURDIR)/.tools/bin
SERVERS := kube-apiserver=kubernetes-server=1.34.3 kube-controller-manager=kubernetes-server=1.34.3 etcd=etcd coredns=coredns

.PHONY: build demo test faults lint bench servers generate clean

build:
	go build -ldflags '$(LDFLAGS)' -o bin/fleet ./cmd/fleet

servers:
	@scripts/need $(SERVERS)

demo: servers build
	bin/fleet sandbox up
	bin/fleet up --all --yes

test: servers build
	@scripts/need actionlint=actionlint
	FLEET_TEST_BINARY=$(CURDIR)/bin/fleet go test -count=1 -p 2 -parallel 3 -timeout 30m ./...

# Every seeded kill point; `make test` runs a few.
faults: servers build
	FLEET_TEST_BINARY=$(CURDIR)/bin/fleet FLEET_TEST_FAULTS=all go test -count=1 -parallel 4 -timeout 90m -v ./test/faults

lint:
	@scripts/need golangci-lint=golangci-lint=2.12
	go vet ./...
	golangci-lint run ./...

generate:
	go generate ./...

clean:
	-test ! -x bin/fleet || bin/fleet sandbox down
	rm -rf bin dist
