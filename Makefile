export CGO_ENABLED = 0
export AWS_EC2_METADATA_DISABLED = true

# Installs tools in a cache directory, and prints where their programs are.
TOOL = go run ./internal/testlab/install
SERVERS = postgres mysql mariadb pgbouncer pyiceberg
OTHER_MYSQL = mysql-5.7 mysql-8.0 mysql-9
OTHER_POSTGRES = postgres-14 postgres-15 postgres-16.4 postgres-17
PYTHON_FILES = bench/peers internal/testlab

.PHONY: build demo test test-all lint bench

build:
	go build -trimpath -o bin/tailrace ./cmd/tailrace

demo: build
	@go run ./demo $(if $(KEEP),-keep)

test:
	@$(TOOL) $(SERVERS) >/dev/null
	go test -count=1 -timeout 30m ./...

# Adds Trino, longer random workloads, the race detector and the other server versions.
test-all:
	@$(TOOL) $(SERVERS) trino $(OTHER_POSTGRES) $(OTHER_MYSQL) >/dev/null
	TESTLAB_ALL=true go test -count=1 -timeout 60m ./...
	CGO_ENABLED=1 go test -count=1 -timeout 30m -race ./test -run 'Kills|EveryVersion|OthersStream|Restart|GivesWay'
	for server in $(OTHER_POSTGRES); do TESTLAB_POSTGRES=$$server go test -count=1 -timeout 30m ./test -run 'Postgres|Role|Kills/postgres' || exit; done
	for server in $(OTHER_MYSQL); do TESTLAB_MYSQL=$$server go test -count=1 -timeout 30m ./test -run 'MySQL|Kills/mysql' || exit; done

lint:
	go vet ./...
	bin=$$($(TOOL) -required golangci) && $$bin/golangci-lint run
	bin=$$($(TOOL) -required pylint) && $$bin/ruff check $(PYTHON_FILES) && $$bin/ruff format --check $(PYTHON_FILES) && $$bin/mypy $(PYTHON_FILES)

bench: build
	go run ./bench $(BENCH)
