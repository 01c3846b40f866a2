# The front door to the CMake presets. docs/building.md describes every target and variable.

TOOLS := .deps/build/bin
MODEL_TOOLS := .deps/models/bin
BIN := build/release/bin
JOBS ?= $(shell nproc)

# $(call configure,PRESET) and $(call build,PRESET[,TARGETS])
configure = $(TOOLS)/cmake --preset $(1) --log-level=WARNING
build = $(TOOLS)/cmake --build --preset $(1) --parallel $(JOBS) $(if $(2),--target $(2))

.PHONY: build demo test test-sanitize test-models fuzz bench study bundle lint format install clean
.PHONY: setup setup-models configure program
# The targets share one build folder; Ninja does the parallel work.
.NOTPARALLEL:

build: configure
	$(call build,release)

demo: program
	$(TOOLS)/python models/demo.py --graphopt $(BIN)/graphopt $(DEMO_ARGS)

test: build
	$(TOOLS)/ctest --preset release --parallel $(JOBS) $(TEST_ARGS)

test-sanitize: setup
	$(call configure,sanitize)
	$(call build,sanitize)
	$(TOOLS)/ctest --preset sanitize --parallel $(JOBS) $(TEST_ARGS)

test-models: program setup-models
	$(MODEL_TOOLS)/python -m pytest tests/models $(PYTEST_ARGS)

fuzz: build
	$(BIN)/graphopt_fuzz cpu 0 100000 100
	$(BIN)/graphopt_fuzz opencl 0 1000

bench: build setup-models
	$(MODEL_TOOLS)/python bench/compare.py $(BENCH_ARGS)
	$(MODEL_TOOLS)/python bench/shapes.py $(SHAPES_ARGS)
	$(MODEL_TOOLS)/python bench/cameras.py
	$(MODEL_TOOLS)/python bench/chains.py
	$(BIN)/graphopt_benchmarks $(MICROBENCH_ARGS)

study: build setup-models
	$(MODEL_TOOLS)/python bench/study.py $(STUDY_ARGS)

bundle: build setup-models
	PYTHONPATH=bench:models $(MODEL_TOOLS)/python -m gpu.pack $(BUNDLE_ARGS)

lint: configure
	$(TOOLS)/python cmake/lint/lint.py --jobs $(JOBS) $(FILES)

format: setup
	$(TOOLS)/python cmake/lint/lint.py --format $(FILES)

# A shell does not expand the tilde in PREFIX=~/dir unless it is bash.
PREFIX ?= /usr/local
install: program
	$(TOOLS)/cmake --install build/release --prefix "$(patsubst ~/%,$(HOME)/%,$(PREFIX))"

clean:
	rm -rf build .cache/clang-tidy .mypy_cache .pytest_cache .ruff_cache

setup:
	@cmake/setup/create-environment environment.yml .deps/build

setup-models:
	@cmake/setup/create-environment models/environment.yml .deps/models

configure: setup
	$(call configure,release)

# The library and the command line, without the tests and benchmarks.
program: configure
	$(call build,release,graphopt_cli)
