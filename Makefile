# Each target builds its own environment. It needs only Python 3.11 or later.
PYTHON ?= python3
ARGS ?=

DEV := .venv
DEMO := .venv-demo
PEERS := .peers
# kaboo-workflows needs Python 3.12 or later, and all servers are measured on one version.
BENCH_PYTHON ?= $(PYTHON)
NODE_PROJECTS := $(dir $(wildcard tests/node/package-lock.json examples/*/package-lock.json))
# Without npm, the tests that need Node are skipped.
NODE_READY := $(if $(shell command -v npm),$(NODE_PROJECTS:%=%node_modules/.ready))

.PHONY: demo test lint format bench capacity bench-wide

demo: $(DEMO)/.ready
	$(DEMO)/bin/kaboo-agui demo $(ARGS)

test: $(DEV)/.ready $(NODE_READY)
	$(DEV)/bin/pytest -n auto --maxprocesses 4 $(ARGS)

lint: $(DEV)/.ready
	$(DEV)/bin/ruff check
	$(DEV)/bin/ruff format --check
	$(DEV)/bin/mypy
	$(DEV)/bin/lint-imports

format: $(DEV)/.ready
	$(DEV)/bin/ruff check --fix-only
	$(DEV)/bin/ruff format

bench: $(PEERS)/.ready
	$(PEERS)/ours/bin/python -m benchmarks.goals $(PEERS)/ours/bin/python $(PEERS)/theirs/bin/python $(ARGS)

capacity: $(PEERS)/.ready
	$(PEERS)/ours/bin/python -m benchmarks.capacity $(PEERS)/ours/bin/python $(PEERS)/theirs/bin/python

bench-wide: $(PEERS)/.ready
	$(PEERS)/ours/bin/python -m benchmarks.wide $(PEERS)/ours/bin/python $(PEERS)/theirs/bin/python $(ARGS)

$(PEERS)/.ready: pyproject.toml
	@$(BENCH_PYTHON) -c 'import sys; sys.version_info >= (3, 12) or sys.exit("Needs Python 3.12 or later: make bench BENCH_PYTHON=python3.12")'
	$(BENCH_PYTHON) -m venv $(PEERS)/ours
	$(BENCH_PYTHON) -m venv $(PEERS)/theirs
	$(PEERS)/ours/bin/pip install --quiet --editable '.[postgres]' openai
	$(PEERS)/theirs/bin/pip install --quiet kaboo-workflows ag-ui-strands 'uvicorn[standard]' openai
	touch $@

$(DEMO)/.ready: pyproject.toml | $(DEMO)/bin/pip
	$(DEMO)/bin/pip install --quiet --editable .
	touch $@

$(DEV)/.ready: pyproject.toml | $(DEV)/bin/pip
	$(DEV)/bin/pip install --quiet --editable '.[postgres,jwt]' --group dev
	touch $@

# Dependency groups need pip 25.1.
$(DEV)/bin/pip $(DEMO)/bin/pip: %/bin/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv $*
	$*/bin/python -m pip install --quiet 'pip>=25.1' || { rm -f $@; exit 1; }

%/node_modules/.ready: %/package-lock.json
	cd $* && npm ci
	touch $@
