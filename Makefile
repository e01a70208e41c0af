# `make demo` and `make test` need only make and Python 3.11 or later.
PYTHON ?= python3
PYTHON312 ?= python3.12
# The interpreter on which `make check-release` installs the release.
CHECK_PYTHON ?= $(PYTHON)
VENV ?= .venv
BIN := $(VENV)/bin
RELEASE := .venvs/release
# Exact, because the bytes of a release depend on them.
BUILD_TOOLS := build==1.6.1 hatchling==1.33.0
REQUIRE_PYTHON = $(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Gatebench needs Python 3.11 or later. Try: make PYTHON=python3.11")'
# uv is about four times as fast. It does not read pip's settings, such as a mirror, so pip comes next.
UV := $(shell command -v uv)
add = $(if $(UV),$(UV) pip install --quiet --python $(1)/bin/python $(2) || )$(1)/bin/python -m pip install --quiet --no-compile $(2)
# On every core, and without the packages' own tests. Some ship files that do not compile.
install = ($(call add,$(1),$(2))) && ($(1)/bin/python -m compileall -qq -j 0 -x '/site-packages/.*/tests/' $(1)/lib || true)
AGENTDOJO := $(shell grep -o 'agentdojo==[0-9.]*' pyproject.toml)

.PHONY: demo test lint peers data figures release check-release

# Nothing is compiled in advance, so Python must keep what it compiles.
demo: export PYTHONDONTWRITEBYTECODE =
demo: $(VENV)/.for-demo
	@$(BIN)/gatebench run examples/demo/experiment.toml

# Four workers even on two cores, since many tests wait for a server or a timeout.
# Ordered by their number of tests, the few long ones would come last and leave a core idle.
# They also start hundreds of processes, each of which might compile the source again.
test: $(VENV)/.with-dev
	@$(BIN)/python -m compileall -q src $(wildcard .venvs/cache)
	$(BIN)/python -m pytest -n 4 --dist loadfile --no-loadscope-reorder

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

figures: $(VENV)/.with-dev data peers .venvs/inspect/.installed .venvs/coding-guards/.installed .venvs/stackone-defender/.installed
	GATEBENCH_CACHE=.venvs/cache $(BIN)/python benchmarks/figures.py

# With neither --sdist nor --wheel, `build` makes the wheel from the sdist.
release: $(RELEASE)/.installed
	rm -rf dist
	$(RELEASE)/bin/python -m build --no-isolation --outdir dist .
	$(RELEASE)/bin/python scripts/checksums.py dist

# CHECKS names some of that script's checks, as in CHECKS=wheel. The default is all.
check-release: release
	$(CHECK_PYTHON) scripts/check_install.py $(CHECKS)

$(RELEASE)/.installed: Makefile
	@$(REQUIRE_PYTHON)
	$(PYTHON) -m venv --clear $(@D)
	$(call install,$(@D),$(BUILD_TOOLS))
	@touch $@

# On the same build of Python as ours, or the ratio would measure the builds too.
.venvs/inspect/.installed: | $(VENV)/.with-dev
	$(BIN)/python -m venv $(@D)
	$(call install,$(@D),inspect-ai==0.3.298)
	@touch $@

.venvs/cc-safety-net/.installed:
	npm install --prefix $(@D) --ignore-scripts --no-audit --no-fund cc-safety-net@2.4.5
	@touch $@

# bashgate's installer would copy its default settings into the real home.
.venvs/coding-guards/.installed: benchmarks/coding_guards.txt .venvs/cc-safety-net/.installed
	$(PYTHON) -m venv $(@D)
	$(call install,$(@D),--requirement $<)
	install -D $(@D)/lib/*/site-packages/bashgate/bashgate.default.json $(@D)/home/.claude/bashgate.json
	@touch $@

.venvs/nilscript/.installed: tests/nil/nilscript.txt
	$(PYTHON312) -m venv $(@D)
	$(call install,$(@D),--requirement $<)
	@touch $@

.venvs/%/.installed: examples/third_party/%.txt
	$(PYTHON) -m venv $(@D)
	$(call install,$(@D),--requirement $<)
	@touch $@

# An older pip spends most of an install on the names of other platforms' wheels.
$(BIN)/pip:
	@$(REQUIRE_PYTHON)
	$(PYTHON) -m venv $(VENV)
	$(if $(UV),,$(call add,$(VENV),"pip>=25"))

# Most of what AgentDojo requires is model vendors' SDKs, which its tasks and checks never import.
$(VENV)/.for-demo: pyproject.toml | $(BIN)/pip
	$(call add,$(VENV),--editable . deepdiff docstring-parser email-validator)
	$(call add,$(VENV),--no-deps $(AGENTDOJO))
	@touch $@

$(VENV)/.with-%: pyproject.toml | $(BIN)/pip
	$(call install,$(VENV),--editable ".[$*]")
	@touch $@
