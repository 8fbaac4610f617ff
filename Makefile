PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LOWEST := $(VENV)/lowest

.PHONY: demo test torch embed transformers solr lowest lint docs benchmark

demo: $(VENV)/.base
	$(BIN)/preflearn demo

test: $(VENV)/.test
	$(BIN)/pytest -q -n auto --dist loadfile

# The tests of preflearn.torch skip unless this has run. PyTorch is large, so `make test` does not ask for it.
torch: $(VENV)/.base
	$(BIN)/python -m pip install -q torch==2.13.0

# Likewise for the tests of embeddings, which also download an encoder of 90 MB once.
embed: $(VENV)/.embed

# Likewise for other encoders, and rerankers.
transformers: torch $(VENV)/.transformers

# Checks exported models in a real Solr on loopback. It needs micromamba, and is no part of CI.
solr: $(VENV)/.test $(VENV)/solr
	PREFLEARN_SOLR=$(VENV)/solr $(BIN)/pytest -q tests/exporters/test_solr.py

$(VENV)/solr:
	micromamba create -y -q -p $(abspath $@) -c conda-forge apache-solr=10.0

# Runs the tests with the lowest version that pyproject.toml allows of each dependency but PyTorch. It is no part of CI.
lowest: $(LOWEST)/.installed
	$(LOWEST)/bin/pytest -q $(ONLY)

# The tests' own tools have no bounds, so they get the newest versions that fit beside those. The checks of
# scikit-learn 1.8 use a form that pytest 9 deprecates.
$(LOWEST)/.installed: pyproject.toml
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python -m pip install -q uv
	$(LOWEST)/bin/uv pip compile -q --python $(LOWEST) --resolution lowest-direct --no-deps pyproject.toml \
		--extra dask --extra embed --extra onnx --extra web -o $(LOWEST)/lowest.txt
	$(LOWEST)/bin/uv pip install -q --python $(LOWEST) -r $(LOWEST)/lowest.txt -e '.[test]' 'pytest<9'
	@touch $@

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

$(VENV)/.test $(VENV)/.embed $(VENV)/.transformers $(VENV)/.lint $(VENV)/.docs $(VENV)/.benchmark: $(VENV)/.%: $(VENV)/.base
	$(BIN)/python -m pip install -q -e '.[$*]'
	@touch $@
