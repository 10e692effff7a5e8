# Every target sets up what it needs in .venv, so Python and make are all that a machine must have.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench reference clean

demo: .venv/.base
	$(BIN)/linfit fit sample_data/houses.csv

test: lint
	$(BIN)/pytest -q -n auto --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.bench
	$(BIN)/python -m tests.benchmarks.run $(ONLY)

reference: .venv/.base
	$(BIN)/python -m tests.reference > docs/commands.md

clean:
	rm -rf .venv .bench dist

.venv/.base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/.dev: .venv/.base
	$(BIN)/pip install -q -e '.[dev,plot,cluster]'
	touch $@

.venv/.bench: .venv/.base
	$(BIN)/pip install -q -e '.[bench,cluster]'
	touch $@
