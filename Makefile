export CGO_ENABLED = 0
export AWS_EC2_METADATA_DISABLED = true

# Installs tools in a cache directory, and prints where their programs are.
TOOL = go run ./internal/testlab/install
PYTHON_FILES = bench/peers internal/testlab

.PHONY: build demo test test-all lint bench

build:
	go build -trimpath -o bin/tailrace ./cmd/tailrace

demo: build
	@go run ./demo $(if $(KEEP),-keep)

test:
	@$(TOOL) postgres pyiceberg pgbouncer >/dev/null
	go test -count=1 -timeout 30m ./...

# Adds Trino, longer random workloads, the race detector and the other server versions.
test-all:
	@$(TOOL) postgres pyiceberg pgbouncer trino postgres-14 postgres-15 postgres-16 postgres-17 >/dev/null
	TESTLAB_ALL=true go test -count=1 -timeout 60m ./...
	CGO_ENABLED=1 go test -count=1 -timeout 60m -race ./...
	for version in 14 15 16 17; do TESTLAB_POSTGRES=postgres-$$version go test -count=1 -timeout 30m ./test || exit; done

lint:
	go vet ./...
	bin=$$($(TOOL) -required golangci) && $$bin/golangci-lint run
	bin=$$($(TOOL) -required pylint) && $$bin/ruff check $(PYTHON_FILES) && $$bin/ruff format --check $(PYTHON_FILES) && $$bin/mypy $(PYTHON_FILES)

bench: build
	go run ./bench $(BENCH)
