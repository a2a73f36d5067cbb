# Each target builds its own environment. It needs only Python 3.11 or later.
PYTHON ?= python3
ARGS ?=

DEV := .venv
DEMO := .venv-demo
NODE_PROJECTS := $(dir $(wildcard tests/node/package-lock.json examples/*/package-lock.json))
# Without npm, the tests that need Node are skipped.
NODE_READY := $(if $(shell command -v npm),$(NODE_PROJECTS:%=%node_modules/.ready))

.PHONY: demo test lint format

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
