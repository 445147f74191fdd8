PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
PYTEST := $(BIN)/python -m pytest -n 3 --dist loadfile --no-loadscope-reorder
QUICK := kernel vectors images datasets labels cache recipes evaluation search figures transformer cli

.PHONY: run test test-all quick lint setup

run: $(READY)
	$(BIN)/histotopo serve $(ARGS)

test: $(READY)
	$(PYTEST) -m "not long" $(ARGS)

test-all: $(READY)
	$(PYTEST) $(ARGS)

quick: $(READY)
	$(BIN)/python -m pytest -q $(QUICK:%=tests/test_%.py)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: $(READY)

# XGBoost goes first: its NCCL wheel and torch's write the same file, and torch needs its own.
# UMAP compiles for a minute when it is first imported, which it can do while torch is unpacked.
$(READY): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --no-compile -c requirements.txt xgboost umap-learn
	$(BIN)/python -c 'import gc; gc.disable(); import umap' & $(BIN)/python -m pip install --no-compile -r requirements.txt -e . && wait
	touch $@
