PYTHON ?= python3
VENV ?= .venv
# On Linux, PyPI's torch is a CUDA build of several GB. For the CPU one:
#   make demo TORCH_OPTIONS="--index-url https://download.pytorch.org/whl/cpu"
TORCH_OPTIONS ?=
BIN = $(VENV)/bin
# Files go in name order. By default those with few tests go last, and some of them are the slowest.
PYTEST = $(BIN)/python -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

.PHONY: install demo test test-quick lint docs

install: $(VENV)/installed

# The package alone, which is all that the demo needs.
$(VENV)/installed-package: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet torch==2.13.0 $(TORCH_OPTIONS)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

# With Ray and the tools for tests, lint and the site.
$(VENV)/installed: $(VENV)/installed-package
	$(BIN)/python -m pip install --quiet --editable ".[dev,docs,ray]"
	touch $@

demo: $(VENV)/installed-package
	$(BIN)/python -m spacy project run demo

test: install
	$(PYTEST)

test-quick: install
	$(PYTEST) -m "not slow"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: install
	$(BIN)/python -m scripts.reference
	$(BIN)/python -m mkdocs build --strict
