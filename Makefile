PYTHON ?= python3
BIN := .venv/bin
# Many tests start toolprobe in a new process, which is slow if it must be compiled each time.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench test-real docs

demo: .venv/installed
	@$(BIN)/toolprobe run --demo

test: lint
	$(BIN)/pytest --quiet --numprocesses auto --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-real: .venv/installed-dev
	tests/real/install.sh
	$(BIN)/pytest -m real --numprocesses 2 --dist worksteal
	$(BIN)/python -m tests.real.matrix

bench: .venv/installed
	$(BIN)/python -m bench
	$(BIN)/python -m bench.year
	$(BIN)/python -m bench.record
	$(BIN)/python -m bench.guard
	$(BIN)/python -m bench.inspect_memory
	$(BIN)/python -m bench.fuzz

docs: .venv/installed-dev
	$(BIN)/python -m tests.support.reference

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ .venv/installed
