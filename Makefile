# `make run` and `make test` do all set-up. They need Python 3.11 or newer, make and g++.
# Pass options with ARGS, as in: make run ARGS="--config tridoa.toml"

PYTHON ?= python3
VENV_PYTHON := .venv/bin/python

.PHONY: run test lint faults setup

run: setup
	$(VENV_PYTHON) -m tridoa run $(ARGS)

test: setup
	$(VENV_PYTHON) -m pytest -n 2 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: setup
	$(VENV_PYTHON) -m ruff check .
	$(VENV_PYTHON) -m ruff format --check .
	bash .ci/types
	bash .ci/layers

# Not part of CI: seeds faults into the RTL, and counts how many the regression catches.
faults: setup
	$(VENV_PYTHON) -m tridoa.sim.faults $(ARGS)

setup: .venv/installed

# uv installs several times faster than pip, but does not read pip's configuration.
.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("tridoa needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(VENV_PYTHON) -m pip --version >/dev/null 2>&1 || $(PYTHON) -m venv .venv
	$(VENV_PYTHON) -m pip install --quiet --disable-pip-version-check uv
	$(VENV_PYTHON) -m uv pip install --python $(VENV_PYTHON) --compile-bytecode --editable '.[dev]' \
		|| $(VENV_PYTHON) -m pip install --editable '.[dev]'
	$(VENV_PYTHON) -m compileall -q tridoa firmware
	touch $@
