PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint test-real

demo: .venv/.local
	$(BIN)/nooa-opt evolve agents/triage.py --suite tickets --model local/1.7B --max-time 480
	$(BIN)/nooa-opt diff

test: .venv/.dev
	$(BIN)/pytest -q -n auto

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-real: .venv/.dev .venv/.local
	$(BIN)/pytest -q -m real_model

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e ".[dev]"
	touch $@

.venv/.local: pyproject.toml | $(BIN)/pip
	@echo "Installing. The first time, llama.cpp is compiled, which takes a few minutes."
	CMAKE_ARGS="-DLLAVA_BUILD=OFF" $(BIN)/pip install -q -e ".[local]"
	touch $@
