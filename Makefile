# `make demo` and `make test` need only make and Python 3.11 or later.
PYTHON ?= python3
PYTHON312 ?= python3.12
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint peers data

demo: $(VENV)/.with-agentdojo
	@$(BIN)/gatebench run agentdojo --set suites=banking,slack

test: $(VENV)/.with-dev
	$(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/.with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The slim installs that the tests of tau and BFCL use, and the embedder of `hybrid`.
data: $(VENV)/.with-dev
	GATEBENCH_CACHE=.venvs/cache $(BIN)/gatebench data get tau2
	GATEBENCH_CACHE=.venvs/cache $(BIN)/gatebench data get bfcl
	$(BIN)/gatebench route "translate this page" --router hybrid

# The two outside guards of examples/third_party and NIL's reference, each in its own environment.
peers: .venvs/agentbelay/.installed .venvs/invariant-ai/.installed .venvs/nilscript/.installed

.venvs/nilscript/.installed: tests/nil/nilscript.txt
	$(PYTHON312) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --requirement $<
	@touch $@

.venvs/%/.installed: examples/third_party/%.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --requirement $<
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Gatebench needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.with-%: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@
