PEERS := conformance/peers/node_modules/.package-lock.json
AZURITE := conformance/peers/azurite/node_modules/.package-lock.json
S3 := bin/s3/bin/weed
LINT := bin/golangci-lint
LINT_VERSION := v2.15.0

PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64

.PHONY: build test race lint bench dist

build:
	go build -o bin/ ./cmd/toolsidecar

# Installs the real peers, then runs every test.
test: $(PEERS) $(AZURITE) $(S3)
	go test ./...
	cd conformance/bench && go test ./...

# The tests under conformance drive a binary, where the detector sees nothing.
race:
	go test -race $$(go list ./... | grep -v /conformance)

lint: $(LINT)
	test -z "$$(gofmt -l $$(git ls-files '*.go') | tee /dev/stderr)"
	go mod tidy -diff
	go build ./...
	go vet ./...
	$(LINT) run
	cd conformance/bench && go vet ./... && ../../$(LINT) run

bench: $(PEERS)
	cd conformance/bench && go run .

dist:
	.ci/dist $(PLATFORMS)

$(PEERS): conformance/peers/package-lock.json
	cd conformance/peers && npm ci --no-audit --no-fund

$(AZURITE): conformance/peers/azurite/package-lock.json
	cd conformance/peers/azurite && npm ci --no-audit --no-fund --ignore-scripts

# Without micromamba, the S3 tests look for SeaweedFS's weed in PATH, and else skip.
$(S3):
	if command -v micromamba >/dev/null; then micromamba create -y -q -p "$(CURDIR)/bin/s3" -c conda-forge seaweedfs=4.18; fi

$(LINT):
	GOBIN="$(CURDIR)/bin" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
