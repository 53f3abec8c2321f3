# Each target installs what it needs into .venv. PYTHON picks the interpreter.
PYTHON ?= python3
BIN := .venv/bin
# Peers run at their best, whatever BLAS kernel the environment names.
UNPINNED := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE

.PHONY: demo test lint docs bench bench-quick sweep wheel test-gpu bench-gpu

demo: .venv/plot.installed
	$(BIN)/python examples/score_digits.py
	$(BIN)/python examples/choose_k.py

test: .venv/test.installed
	$(BIN)/python -m pytest -q -n auto --maxprocesses 8 --dist worksteal $(ARGS)

test-gpu: .venv/gpu-test.installed
	FASTCLUST_TEST_GPU=1 $(BIN)/python -m pytest -q tests/cuda $(ARGS)

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo --no-cache

docs: .venv/dev.installed
	$(BIN)/mkdocs build --strict

wheel: .venv/test.installed
	$(BIN)/python .ci/build_wheel.py dist

ifdef DATA
bench: .venv/plot.installed
	$(UNPINNED) $(BIN)/python -m benchmarks.user_data "$(DATA)" $(ARGS)
else
bench: .venv/bench.installed
	$(UNPINNED) $(BIN)/python -m pytest -q benchmarks --benchmark-quiet $(ARGS)
endif

bench-quick:
	$(MAKE) bench ARGS="--quick $(ARGS)"

bench-gpu: .venv/gpu-test.installed
	$(BIN)/python -m benchmarks.gpu

sweep: .venv/bench.installed
	$(UNPINNED) $(BIN)/python -m benchmarks.sweep $(ARGS)

.PRECIOUS: .venv/%.installed
.venv/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv
