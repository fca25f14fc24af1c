PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

export DAGSTER_DISABLE_TELEMETRY := 1
export DAGSTER_HOME ?= $(CURDIR)/.lineage/dagster

.PHONY: demo ui test quick lowest lint bench install

demo: install
	$(BIN)/python example_documents/demo.py "$$(mktemp -d)/footbridge"

ui: install $(DAGSTER_HOME)/dagster.yaml
	PATH="$(abspath $(BIN)):$$PATH" dagster dev -w workspace.yaml

# Four workers keep two cores busy, as some tests mostly wait for a daemon or a lease.
test: install
	$(BIN)/python -m compileall -q lineage_dagster
	$(BIN)/pytest -n 4 --dist worksteal

quick: install
	$(BIN)/pytest -n 2 --dist worksteal -m quick

# The tests of providers and of Dagster's private names, on the oldest version that each bound allows.
lowest: install
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)/lowest
	$(BIN)/uv pip install --quiet --python $(VENV)/lowest --resolution lowest-direct --editable '.[anthropic]'
	$(BIN)/uv pip install --quiet --python $(VENV)/lowest pytest playwright trustme pydantic-ai-slim \
		opentelemetry-sdk 'opentelemetry-instrumentation-genai-openai>=1.3b0'
	$(VENV)/lowest/bin/pytest -m 'not local_model' tests/providers tests/compatibility/test_private_api.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m benchmarks.speed --chart docs/images/rows.svg

install: $(VENV)/.installed $(VENV)/.version

# The version comes from git, so it is taken again whenever HEAD has moved. That needs no network.
$(VENV)/.version: $(wildcard $(shell git rev-parse --git-path logs/HEAD 2>/dev/null)) | $(VENV)/.installed
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --no-build-isolation --reinstall --editable .
	touch $@

$(VENV)/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11+ is needed: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable '.[anthropic,buckets,celery,dev,documents,duckdb,local]'
	touch $@

$(CURDIR)/.lineage/dagster/dagster.yaml: dagster.yaml
	mkdir -p $(@D)
	cp $< $@
