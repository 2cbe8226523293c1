PYTHON ?= python3
PORT ?= 8000
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test test-slow lint generated pins

run: $(VENV)/.run
	$(BIN)/coverset examples examples
	exec $(BIN)/coverset serve --port $(PORT)

test: $(VENV)/.dev
	$(BIN)/pytest -q -n 2 --dist loadfile

test-slow: $(VENV)/.dev
	$(BIN)/pytest -q -n 2 --dist loadfile -m slow

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# openapi.json, and the client's types and flags.
generated: $(VENV)/.dev
	$(BIN)/python -m tools.generate

# Needs uv. One file pins every extra; an install takes from it only what it asks for.
pins:
	uv pip compile -q pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate -o requirements.txt

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml requirements.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c requirements.txt -e .
	touch $@

$(VENV)/.dev: pyproject.toml requirements.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c requirements.txt -e '.[dev]'
	touch $@ $(VENV)/.run
