# Needs Python 3.11+, git and make. Everything else goes into .venv.
PYTHON ?= python3
BIN = .venv/bin
INSTALL = $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test lint docs bench soak mutants

demo: .venv/.charter
	$(BIN)/charter demo

test: .venv/.dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The generated pages and schemas. A test fails when they are out of date.
docs: .venv/.dev
	$(BIN)/python -m tools.generate

# Writes the tables of docs/figures.md, and resumes a run that stopped. For some only: make bench ONLY="commands runs"
bench: .venv/.dev
	$(BIN)/python -m benchmarks $(ONLY)

soak: .venv/.dev
	$(BIN)/python -m tests.ledger.soak

mutants: .venv/.dev
	$(BIN)/python -m tests.mutants

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.charter: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/.charter
