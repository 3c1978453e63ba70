PYTHON ?= python3
BIN := .venv/bin
LOWEST := .tools/lowest
LAKE_TESTS := branches diffs gc history_size lake_model listing merge_checks merges run_records
# Mostly those that start servers, a cluster or a browser, and the long random histories.
SLOW_TESTS := $(addprefix tests/, endpoint export increments integrations web cache/test_caches.py \
	engine/test_types.py ingest/test_databases.py ingest/test_mirrors.py lake/test_postgres.py \
	lake/test_s3.py runner/test_dlt.py runner/test_ray.py workers/test_environments.py)
# Without bytecode, each process that a test starts compiles all that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow test-team test-lowest lint lock

## Build the example pipeline and show its result.
demo: .venv/installed
	$(BIN)/headrace --project-dir examples/bike_hire build
	$(BIN)/headrace --project-dir examples/bike_hire query "FROM station_report"

## The quick tests, and the others. TESTS chooses for any target, as in `make test TESTS=tests/lake`.
test: TESTS = $(SLOW_TESTS:%=--ignore=%)
test-slow: TESTS = $(SLOW_TESTS)
test test-slow: .venv/installed-dev
	$(BIN)/pytest -q -n auto $(TESTS)

## The lake's tests again, with the catalog on PostgreSQL and the data on S3.
test-team: TESTS = $(wildcard $(LAKE_TESTS:%=tests/*/test_%.py))
test-team: .venv/installed-dev
	$(BIN)/pytest -q -n auto --team $(TESTS)

## The tests, on the lowest version that pyproject.toml allows of each direct dependency.
test-lowest: $(LOWEST)/installed
	$(LOWEST)/bin/pytest -q -n auto $(TESTS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

## Pin the newest versions that pyproject.toml allows.
lock: .venv/installed
	$(BIN)/uv pip compile pyproject.toml --group dev --universal --python-version 3.11 --upgrade \
		--no-annotate --custom-compile-command "make lock" --quiet --output-file requirements.lock

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml requirements.lock | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint requirements.lock --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --requirement requirements.lock
	touch $@

# All other packages stay as they are locked, where the lowest versions let them.
$(LOWEST)/installed: pyproject.toml requirements.lock | .venv/installed
	rm -rf $(LOWEST)
	$(BIN)/uv venv --quiet --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip compile --quiet --python $(LOWEST) pyproject.toml --extra all --no-deps \
		--resolution lowest-direct --output-file $(LOWEST)/bounds.txt
	cp requirements.lock $(LOWEST)/requirements.txt
	$(BIN)/uv pip compile --quiet --python $(LOWEST) pyproject.toml --extra all --group dev \
		--constraint $(LOWEST)/bounds.txt --output-file $(LOWEST)/requirements.txt
	$(BIN)/uv pip install --quiet --python $(LOWEST) -r $(LOWEST)/requirements.txt --editable .
	touch $@
