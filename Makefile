PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint lock

## Build the example pipeline and show its result.
demo: .venv/installed
	$(BIN)/headrace --project-dir examples/bike_hire build
	$(BIN)/headrace --project-dir examples/bike_hire query "FROM station_report"

test: .venv/installed-dev
	$(BIN)/pytest -q -n auto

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
