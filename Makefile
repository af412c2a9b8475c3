PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
OLDEST := $(VENV)-oldest
SPREAD := --numprocesses auto --maxprocesses 4 --dist worksteal
QUICK_TESTS := src tests/cli/test_commands.py tests/cli/test_report.py tests/evaluation tests/numerics \
	tests/persistence/test_versions.py tests/recommend tests/runtime tests/scale tests/tables

.PHONY: demo test test-oldest lint docs

demo: $(READY)
	$(BIN)/nearkin demo

test: $(READY)
	$(BIN)/pytest $(SPREAD)

# The quicker tests, on the lower bounds in pyproject.toml.
test-oldest: $(READY)
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(OLDEST)
	$(BIN)/uv pip install --quiet --python $(OLDEST) --resolution lowest-direct --editable ".[test]"
	NUMBA_CACHE_DIR=$(OLDEST)/numba $(OLDEST)/bin/pytest $(SPREAD) $(QUICK_TESTS)

docs: $(READY)
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs/api build/api

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
