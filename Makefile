PEERS := conformance/peers/node_modules/.package-lock.json
AZURITE := conformance/peers/azurite/node_modules/.package-lock.json
S3 := bin/s3/bin/weed
LINT := bin/lint/bin/golangci-lint
LINT_VERSION := 2.12.2
# The linter keys its findings by content and keeps their paths, so a cache shared
# with another checkout reports that one's files, and misses their nolint comments.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64

# These are translated C, which the detector only slows down. Add none that uses a
# generic of package sync: its unwatched copy could serve the whole program.
TRANSLATED := modernc.org/libc modernc.org/libquickjs modernc.org/sqlite/lib modernc.org/sqlite/vec
# The command line, the config loader and the document readers are slow under it.
UNWATCHED := /cmd/|/internal/document
ifdef RACE
DETECTOR := -race $(foreach p,$(TRANSLATED),-gcflags='$(p)=-race=false -d=checkptr=0 -dwarf=false')
endif

WATCHED = $$(go list ./... | grep -vE '/conformance|$(UNWATCHED)')
# The compiler and the linters spend less time collecting garbage with it. No test gets it, since some measure memory.
ROOMY := GOGC=400

.PHONY: build test peers lint linter bench dist

build:
	$(ROOMY) go build -o bin/ ./cmd/toolsidecar

# Runs every test. With RACE=1, the runtime, its toolsets and its doors run under
# the race detector.
test: peers build
	$(ROOMY) go build $(DETECTOR) $(WATCHED)
	go test -vet=off $(DETECTOR) $(WATCHED)
	go test -vet=off $$(go list ./... | grep -E '$(UNWATCHED)')
	TOOLSIDECAR_BIN="$(CURDIR)/bin/toolsidecar" go test -vet=off -count=1 -timeout 15m ./conformance/...
	TOOLSIDECAR_BIN="$(CURDIR)/bin/toolsidecar" go test -C conformance/bench -vet=off -count=1 ./...

peers: $(PEERS) $(AZURITE) $(S3)

lint: linter $(PEERS)
	! gofmt -l $$(git ls-files '*.go') | grep .
	go mod tidy -diff
	$(ROOMY) go build ./...
	$(ROOMY) go vet ./...
	$(ROOMY) $(LINT) run
	cd conformance/bench && $(ROOMY) go vet ./... && $(ROOMY) ../../$(LINT) run
	conformance/peers/node_modules/.bin/tsc -p rpc/inbox

linter: $(LINT)

bench: $(PEERS)
	go run -C conformance/bench .

dist:
	.ci/dist $(PLATFORMS)

$(PEERS): conformance/peers/package-lock.json
	cd conformance/peers && npm ci --no-audit --no-fund

$(AZURITE): conformance/peers/azurite/package-lock.json
	cd conformance/peers/azurite && npm ci --no-audit --no-fund --ignore-scripts

# Without micromamba, the S3 tests look for SeaweedFS's weed in PATH, and else skip.
$(S3):
	if command -v micromamba >/dev/null; then micromamba create -y -q -p "$(CURDIR)/bin/s3" -c conda-forge seaweedfs=4.18; fi

# Building it takes minutes.
$(LINT):
	if command -v micromamba >/dev/null; then \
		micromamba create -y -q -p "$(CURDIR)/bin/lint" -c conda-forge golangci-lint=$(LINT_VERSION); \
	else \
		GOBIN="$(CURDIR)/bin/lint/bin" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION); \
	fi
