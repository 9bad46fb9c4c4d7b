PYTHON ?= python3
BIN := .venv/bin
# The tests start many processes, and each would otherwise compile torch and Streamlit anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint assets

run: .venv/run.done
	$(BIN)/saved app

test: .venv/dev.done
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=2 --dist=loadfile --no-loadscope-reorder

lint: .venv/dev.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy

assets: .venv/run.done
	$(BIN)/python -m saved_engine.examples

.venv/run.done: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -e .
	touch $@

.venv/dev.done: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --no-compile -e ".[dev]"
	touch $@ .venv/run.done
