PYTHON ?= python3
PYTHON_ARC3 ?= python3.12
BIN := .venv/bin

.PHONY: demo test lint test-real test-arc3

demo: .venv/.local
	$(BIN)/nooa-opt evolve agents/inbox.py --suite shop_intents --model local/1.7B --max-time 480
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

test-arc3: .venv-arc3/.installed
	.venv-arc3/bin/pytest -q tests/tasks/builtin/test_arc3.py

# The game engine needs Python 3.12. Only what these tests use is installed, to keep it quick.
.venv-arc3/.installed: pyproject.toml
	$(PYTHON_ARC3) -m venv .venv-arc3
	.venv-arc3/bin/pip install -q --no-compile -e ".[arc3,test]"
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e ".[dev]"
	touch $@

.venv/.local: pyproject.toml | $(BIN)/pip
	@echo "Installing. The first time, llama.cpp is compiled, which takes a few minutes."
	CMAKE_ARGS="-DLLAVA_BUILD=OFF" $(BIN)/pip install -q -e ".[local]"
	touch $@
