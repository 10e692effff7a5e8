# Every target sets up what it needs in .venv, so Python and make are all that a machine must have.
# Libraries come at the exact versions in constraints.txt, which `make upgrade` refreshes.
PYTHON ?= python3
PEERS_PYTHON ?= python3.14
BIN := .venv/bin
INSTALL := install -q --only-final :all:
PINNED := $(BIN)/pip $(INSTALL) -c constraints.txt --build-constraint constraints.txt

.PHONY: demo test lint bench peers upgrade reference clean

demo: .venv/.base
	$(BIN)/linfit fit sample_data/houses.csv

test: lint
	$(BIN)/pytest -q -n auto --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.bench peers
	$(BIN)/python -m tests.benchmarks.run $(ONLY)

# glum and pyfixest have no build for Python 3.15, so they get an environment of their own.
peers:
	@if $(PEERS_PYTHON) -c '' 2> /dev/null; then $(MAKE) -s .bench/peers/.ready; else \
	  echo "$(PEERS_PYTHON) was not found, so glum and pyfixest will not be timed."; \
	  echo "They need Python 3.14. Install it, or name it with PEERS_PYTHON=PATH."; fi

upgrade:
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip $(INSTALL) -e '.[cluster,sklearn]' --group build --group dev --group bench
	$(BIN)/pip list --format freeze --exclude-editable --exclude pip > constraints.txt

reference: .venv/.base
	$(BIN)/python -m tests.reference > docs/commands.md

clean:
	rm -rf .venv .bench dist

.venv/.base: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and \
	  "linfit needs Python 3.15 or later. Name one, as in: make PYTHON=python3.15")'
	$(BIN)/python -c 'import sys; sys.exit(sys.version_info < (3, 15))' 2> /dev/null \
	  && $(BIN)/pip --version > /dev/null || $(PYTHON) -m venv --clear .venv
	$(PINNED) -e .
	touch $@

.venv/.dev: .venv/.base
	$(PINNED) -e '.[cluster,sklearn]' --group dev
	touch $@

.venv/.bench: .venv/.base
	$(PINNED) -e '.[cluster]' --group bench
	touch $@

.bench/peers/.ready: .venv/.base
	$(PEERS_PYTHON) -m venv .bench/peers
	$(BIN)/pip --python .bench/peers $(INSTALL) --group older-peers
	touch $@
