.DEFAULT_GOAL := help
.PHONY: help up down reset monolith dist order watch test test-long chaos bench contracts release-contracts build build-tests runtime rust
# `runtime` must print its choice, or fail, before a build starts.
.NOTPARALLEL:

QUADRILLE := target/release/quadrille
EVERYTHING := --release --locked --workspace
# Crash points need our crates built once more, which is much quicker like this.
UNOPTIMISED := $(patsubst %,--config profile.release.package.%.opt-level=0,$(notdir $(wildcard services/*)) gateway quadrille tests)

# The name of the runtime, followed by the reason for it.
SELECTION := $(shell QUADRILLE_RUNTIME='$(QUADRILLE_RUNTIME)' QUADRILLE_PORT_OFFSET='$(QUADRILLE_PORT_OFFSET)' infra/select-runtime)
export QUADRILLE_RUNTIME := $(firstword $(SELECTION))

# librdkafka needs OpenSSL's headers. If pkg-config does not find them, micromamba downloads OpenSSL into target/.
ifeq ($(OPENSSL_DIR)$(shell pkg-config --exists openssl 2>/dev/null && echo found),)
DOWNLOADED_OPENSSL := target/openssl/lib/libssl.a
export OPENSSL_DIR := $(CURDIR)/target/openssl
export OPENSSL_STATIC := 1
endif

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/  make \1\t\2/p' Makefile | expand -t 26

ifeq ($(QUADRILLE_RUNTIME),docker)
# With Docker, the demo needs nothing else on this machine: the command runs in a container.
RUN := infra/compose exec -T cli quadrille
up: runtime
	@infra/compose build
	@infra/compose up --detach --wait
	@$(RUN) links
down:
	@infra/compose down --remove-orphans
reset:
	@infra/compose reset
else
RUN := $(QUADRILLE)
up: runtime build
	@$(RUN) up
down reset: | $(QUADRILLE)
	@$(RUN) $@
endif

up: ## Build what is needed, start the shop, and say where to look
down: ## Stop it, and keep the data
reset: ## Stop it, and delete the data

monolith: build ## Run the same services as one process, with no infrastructure
	@$(QUADRILLE) monolith $(ARGS)

dist: build ## Pack the quadrille command into an archive in target/dist
	@name=quadrille-$$($(QUADRILLE) --version | cut -d' ' -f2)-$$(uname -s)-$$(uname -m) && mkdir -p target/dist/$$name \
	  && cp $(QUADRILLE) README.md LICENSE-* target/dist/$$name && tar -C target/dist -czf target/dist/$$name.tar.gz $$name \
	  && echo target/dist/$$name.tar.gz

order: ## Place a sample order and follow it; try ARGS="--customer sample-declined"
	@$(RUN) order $(ARGS)

watch: ## Show events as they happen
	@$(RUN) watch $(ARGS)

chaos: build ## Break the running shop for two minutes, then audit it; try ARGS="zombie"
	@$(QUADRILLE) chaos $(ARGS)

bench: build-tests ## Compare with Kafka Streams natively, for 25 minutes; try ARGS="latency --pairs 1"
	@target/release/bench $(ARGS)

test: runtime build-tests ## Test the rules, and the whole system on real infrastructure
	cargo test $(EVERYTHING)

test-long: runtime build-tests ## Test crash points, a browser, a change of version, a secured cluster, and the manual's commands
	cargo test $(EVERYTHING) $(UNOPTIMISED) --features tests/long --test long --test system
	QUADRILLE_RUNTIME=native cargo test $(EVERYTHING) $(UNOPTIMISED) --features tests/long --test cluster
	binary=$$(tests/build-billing) && BILLING_BINARY=$$binary cargo test $(EVERYTHING) $(UNOPTIMISED) --features tests/long --test billing
	tests/manual

contracts: rust ## Regenerate the schemas and the catalog, after a change to an event or a service
	UPDATE_CONTRACTS=1 cargo test $(EVERYTHING) --test released --test schemas --test layout

release-contracts: rust ## Record today's schemas as released, so that no later change may break them
	RELEASE_CONTRACTS=1 cargo test $(EVERYTHING) --test released

build-tests: rust
	cargo build $(EVERYTHING)

build: rust ## Build target/release/quadrille
	cargo build --release --locked

$(QUADRILLE):
	@$(MAKE) --no-print-directory build

runtime:
	@echo "Using the $(QUADRILLE_RUNTIME) runtime, because $(wordlist 2,$(words $(SELECTION)),$(SELECTION))."
ifeq ($(QUADRILLE_RUNTIME),docker)
	@docker info >/dev/null 2>&1 || { echo "The Docker engine does not respond: start Docker, and try again" >&2; exit 1; }
else
	@[ "$$(uname -s)" = Linux ] || { echo "The native runtime needs Linux: install or start Docker, and try again" >&2; exit 1; }
	@command -v micromamba >/dev/null || { echo "The native runtime needs micromamba: install it (https://mamba.readthedocs.io), or start Docker" >&2; exit 1; }
endif

rust: $(DOWNLOADED_OPENSSL)
	@command -v cargo >/dev/null || { echo "This needs Rust: install it from https://rustup.rs" >&2; exit 1; }
	@command -v c++ >/dev/null || { echo "This needs a C and C++ compiler, for librdkafka: install build-essential" >&2; exit 1; }

target/openssl/lib/libssl.a:
	@command -v micromamba >/dev/null || { echo "This needs OpenSSL, for librdkafka: install micromamba, or libssl-dev and pkg-config" >&2; exit 1; }
	micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$(OPENSSL_DIR)" openssl=3 libopenssl-static=3
