# Each target sets up what it needs, given Python and Rust.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
export VIRTUAL_ENV := $(abspath $(VENV))
export PYO3_PYTHON := $(BIN)/python

# Older OpenBLAS builds need these two on some processors, but they slow NumPy down.
BENCHMARK := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE -u RAYON_NUM_THREADS
CORES = $(shell getconf _NPROCESSORS_ONLN)
BENCHMARKS ?= lspm online split universal_speed kernel

.PHONY: build demo test lint docs dist test-dist test-oldest bench bench-breadth bench-quality bench-sweep

$(VENV)/ready:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet 'pip>=25.1' 'maturin>=1.9.4,<2'
	touch $@

# One stamp for each dependency group of pyproject.toml.
$(VENV)/group-%: pyproject.toml $(VENV)/ready
	$(BIN)/python -m pip install --quiet --group $*
	touch $@

build: $(VENV)/ready
	$(BIN)/maturin develop --release --locked --quiet

demo: build $(VENV)/group-demo
	$(BIN)/python examples/demo.py

test: build $(VENV)/group-test $(VENV)/group-peers
	cargo test --locked --quiet
	OMP_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses auto

lint: build $(VENV)/group-test $(VENV)/group-lint
	cargo fmt --check
	cargo clippy --locked --quiet --all-targets --features python -- -D warnings
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml cps_rs._core

docs: build $(VENV)/group-docs
	$(BIN)/mkdocs build --quiet --strict

# The wheel is built from the sdist, which shows that the sdist is complete.
dist: $(VENV)/group-dist
	rm -rf dist
	PATH="$(BIN):$$PATH" maturin build --release --sdist --zig --compatibility manylinux2014 --out dist

test-dist: dist
	scripts/test-wheel.sh $(PYTHON)

# Give it the oldest supported Python: make test-oldest OLDEST_PYTHON=/path/to/python3.10
OLDEST_PYTHON ?= python3.10
test-oldest: dist
	scripts/test-wheel.sh $(OLDEST_PYTHON) oldest

bench: build $(VENV)/group-bench
	for threads in 1 $(CORES); do for name in $(BENCHMARKS); do \
		$(BENCHMARK) OMP_NUM_THREADS=$$threads $(BIN)/python benchmarks/$$name.py || exit; \
	done; done

bench-breadth: build $(VENV)/group-bench
	$(BENCHMARK) OMP_NUM_THREADS=1 $(BIN)/python benchmarks/breadth.py
	$(BENCHMARK) OMP_NUM_THREADS=1 $(BIN)/python benchmarks/floors.py
	$(BENCHMARK) $(BIN)/python benchmarks/scale.py

# DATA is a folder of regression sets; see docs/performance.md.
bench-quality: build $(VENV)/group-bench
	for name in auto calibrator groups_and_shift adaptive split universal_quality sharpness kernel_small drift; do \
		$(BENCHMARK) OMP_NUM_THREADS=1 $(BIN)/python benchmarks/$$name.py $(DATA) || exit; \
	done

bench-sweep: build $(VENV)/group-bench
	$(BENCHMARK) OMP_NUM_THREADS=1 $(BIN)/python benchmarks/sweep.py
