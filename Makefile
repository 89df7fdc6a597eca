# Each target sets up what it needs, given Python and Rust.
PYTHON ?= python3
VENV ?= .venv
PEERS ?= .venv-peers
NETWORK ?= .venv-network
PEER_PYTHON := PYTHONPATH=$(abspath python) $(abspath $(PEERS))/bin/python
BIN := $(abspath $(VENV))/bin
export VIRTUAL_ENV := $(abspath $(VENV))
export PYO3_PYTHON := $(BIN)/python

# These two pin OpenBLAS to a slow kernel, which would flatter us beside NumPy.
BENCHMARK := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE -u RAYON_NUM_THREADS
CORES = $(shell getconf _NPROCESSORS_ONLN)
BENCHMARKS ?= lspm online split universal_speed kernel

.PHONY: build peers demo test test-peers lint docs dist test-dist test-free-threaded
.PHONY: bench bench-breadth bench-quality bench-sweep bench-untuned

$(VENV)/ready:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet 'pip>=26.2'
	touch $@

# One stamp for each dependency group of pyproject.toml.
$(VENV)/group-%: pyproject.toml $(VENV)/ready
	$(BIN)/python -m pip install --quiet --group $*
	touch $@

# Peers that hold a library back get an environment of their own, which imports this checkout.
$(PEERS)/ready: GROUP = all-peers
$(NETWORK)/ready: GROUP = network
$(PEERS)/ready $(NETWORK)/ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet 'pip>=26.2'
	$(@D)/bin/python -m pip install --quiet --only-deps .
	$(@D)/bin/python -m pip install --quiet --group $(GROUP)
	touch $@

peers: build $(PEERS)/ready

build: $(VENV)/group-build
	$(BIN)/maturin develop --release --locked --quiet

demo: build $(VENV)/group-demo
	$(BIN)/python examples/demo.py

test: build $(VENV)/group-test $(VENV)/group-peers
	cargo test --locked --quiet
	OMP_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses auto --dist loadfile -m 'not all_peers'

test-peers: peers
	OMP_NUM_THREADS=1 $(PEER_PYTHON) -m pytest --quiet -m all_peers tests/ecosystem/test_wrapped_models.py tests/manual

lint: build $(VENV)/group-test $(VENV)/group-lint
	cargo fmt --check
	cargo clippy --locked --quiet --all-targets --features python -- -D warnings
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml cps_rs._core

docs: build $(VENV)/group-docs
	$(BIN)/zensical build --strict

# The wheel is built from the sdist, which shows that the sdist is complete.
dist: $(VENV)/group-dist
	rm -rf dist
	PATH="$(BIN):$$PATH" maturin build --release --sdist --zig --compatibility manylinux2014 --out dist

test-dist: dist
	scripts/test-wheel.sh $(PYTHON) dist demo examples/demo.py

# make test-free-threaded FREE_PYTHON=/path/to/python3.14t
FREE_PYTHON ?= python3.14t
test-free-threaded: $(VENV)/group-build
	rm -rf target/free-threaded
	$(BIN)/maturin build --release --locked --quiet --interpreter $(FREE_PYTHON) --out target/free-threaded
	scripts/test-wheel.sh $(FREE_PYTHON) target/free-threaded runner -m pytest --quiet tests/contract/test_threads.py

bench: peers
	for threads in 1 $(CORES); do for name in $(BENCHMARKS); do \
		$(BENCHMARK) OMP_NUM_THREADS=$$threads $(PEER_PYTHON) benchmarks/$$name.py || exit; \
	done; done

bench-breadth: peers
	$(BENCHMARK) OMP_NUM_THREADS=1 $(PEER_PYTHON) benchmarks/breadth.py
	$(BENCHMARK) OMP_NUM_THREADS=1 $(PEER_PYTHON) benchmarks/floors.py
	$(BENCHMARK) $(PEER_PYTHON) benchmarks/scale.py

# DATA is a folder of regression sets; see docs/benchmarks.md.
bench-quality: peers
	for name in auto scoring calibrator groups_and_shift adaptive split universal_quality sharpness kernel_small drift; do \
		$(BENCHMARK) OMP_NUM_THREADS=1 $(PEER_PYTHON) benchmarks/$$name.py $(DATA) || exit; \
	done
	$(BENCHMARK) OMP_NUM_THREADS=1 $(PEER_PYTHON) benchmarks/large.py
	$(BENCHMARK) OMP_NUM_THREADS=1 $(PEER_PYTHON) benchmarks/prices.py $(DATA)
	$(BENCHMARK) OMP_NUM_THREADS=1 $(PEER_PYTHON) benchmarks/forecaster.py target/auto_ets

bench-sweep: peers
	$(BENCHMARK) OMP_NUM_THREADS=1 $(PEER_PYTHON) benchmarks/sweep.py

bench-untuned: build $(NETWORK)/ready
	$(BENCHMARK) OMP_NUM_THREADS=1 PYTHONPATH=$(abspath python) $(NETWORK)/bin/python benchmarks/untuned.py target/untuned
