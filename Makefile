PYTHON ?= python3
BIN := .venv/bin
# The tests start many processes, and each would otherwise compile torch and Streamlit anew.
unexport PYTHONDONTWRITEBYTECODE

CORE_TESTS := $(addprefix tests/,boundary data masks pipeline runs test_contract.py)
SLOW_TESTS := $(addprefix --ignore=tests/,data/test_hub_requests.py pipeline/test_sweep.py runs/test_jobs.py)

.PHONY: run test test-fast gpu lint assets

run: .venv/run.done
	$(BIN)/saved app

test: .venv/dev.done
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=2 --dist=loadfile --no-loadscope-reorder -rs

test-fast: .venv/dev.done
	HF_HUB_OFFLINE=1 OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=2 $(CORE_TESTS) $(SLOW_TESTS)

# With the torch that $(PYTHON) has. It installs nothing, and needs neither Streamlit nor a network.
gpu:
	$(PYTHON) -c "from saved_engine.devices import pick_device; exit(pick_device().type == 'cpu' and 'There is no GPU here that torch can use.')"
	HF_HUB_OFFLINE=1 $(PYTHON) -m pytest -rs tests/devices/test_on_a_gpu.py
	HF_HUB_OFFLINE=1 $(PYTHON) benchmarks/scale.py gpu --steps 300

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
