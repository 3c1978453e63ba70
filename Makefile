PYTHON ?= python3
BIN := .venv/bin
LOWEST := .tools/lowest
LAKE_TESTS := branches diffs gc history_size lake_model listing merge_checks merges run_records
# Without bytecode, each process that a test starts compiles all that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-team test-lowest lint lock

## Build the example pipeline and show its result.
demo: .venv/installed
	$(BIN)/headrace --project-dir examples/bike_hire build
	$(BIN)/headrace --project-dir examples/bike_hire query "FROM station_report"

## TESTS narrows this target and the next two, as in `make test TESTS=tests/lake`.
test: .venv/installed-dev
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
