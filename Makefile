PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test torch embed solr lint docs benchmark

demo: $(VENV)/.base
	$(BIN)/preflearn demo

test: $(VENV)/.test
	$(BIN)/pytest -q -n auto --dist loadgroup

# The tests of preflearn.torch skip unless this has run. PyTorch is large, so `make test` does not ask for it.
torch: $(VENV)/.base
	$(BIN)/python -m pip install -q torch==2.13.0

# Likewise for the tests of embeddings, which also download an encoder of 90 MB once.
embed: $(VENV)/.embed

# Checks exported models in a real Solr on loopback. It needs micromamba, and is no part of CI.
solr: $(VENV)/.test $(VENV)/solr
	PREFLEARN_SOLR=$(VENV)/solr $(BIN)/pytest -q tests/test_solr.py

$(VENV)/solr:
	micromamba create -y -q -p $(abspath $@) -c conda-forge apache-solr=10.0

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.docs
	$(BIN)/zensical build --strict --clean

benchmark: $(VENV)/.benchmark $(VENV)/.embed
	$(BIN)/python -m benchmarks $(ONLY)

$(VENV)/.base: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "preflearn needs Python 3.11 or newer: run make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q -e .
	@touch $@

$(VENV)/.test $(VENV)/.embed $(VENV)/.lint $(VENV)/.docs $(VENV)/.benchmark: $(VENV)/.%: $(VENV)/.base
	$(BIN)/python -m pip install -q -e '.[$*]'
	@touch $@
