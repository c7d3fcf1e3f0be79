PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: demo install test soak release-check lint bench quality fit-auto lock

demo: install
	$(BIN)/monitor demo

install: .venv/runtime-installed

test: .venv/dev-installed
	$(BIN)/pytest -n 2 --dist loadfile

soak: .venv/dev-installed
	$(BIN)/pytest -m soak --timeout 3600 -s

release-check: .venv/dev-installed
	$(BIN)/pytest -m release --timeout 1800

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/dev-installed
	$(BIN)/python -m benchmarks.peers

quality: .venv/dev-installed
	$(BIN)/python -m benchmarks.quality $(DATA) $(SCORERS)

fit-auto: .venv/dev-installed
	$(BIN)/python -m fitting $(DATA)

# Needs uv. The pins hold for every platform and for Python 3.11 and later.
lock:
	uv pip compile pyproject.toml $(LOCK) -o requirements/runtime.txt
	uv pip compile pyproject.toml $(LOCK) --group dev -c requirements/runtime.txt -o requirements/dev.txt
LOCK := --quiet --universal --python-version 3.11 --all-extras --no-annotate --custom-compile-command "make lock"

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/%-installed: requirements/%.txt pyproject.toml | $(BIN)/python
	$(INSTALL) --no-deps -r $< -e .
	touch $@
