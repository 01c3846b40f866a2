# The front door to the CMake presets. docs/building.md describes every target and variable.

TOOLS := .deps/build/bin
MODEL_TOOLS := .deps/models/bin
BIN := build/release/bin
JOBS ?= $(shell nproc)

# $(call configure,PRESET) and $(call build,PRESET[,TARGETS])
configure = $(TOOLS)/cmake --preset $(1) --log-level=WARNING
build = $(TOOLS)/cmake --build --preset $(1) --parallel $(JOBS) $(if $(2),--target $(2))
# $(call wheel,PYTHON,FOLDER)
wheel = CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) cmake/install/build-wheel $(1) $(2)

.PHONY: build demo test test-sanitize test-pool test-threads test-arm test-models test-packages fuzz fuzz-files
.PHONY: test-cuda12 bench microbench study bundle package wheel lint format install clean
.PHONY: setup setup-models package-for-models configure program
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

test-pool: setup
	$(call configure,threads)
	$(call build,threads,threading_tests)
	$(TOOLS)/ctest --preset threads --tests-regex '^threading$$' $(TEST_ARGS)

test-threads: setup
	$(call configure,threads)
	$(call build,threads,threading_tests stress_tests)
	$(TOOLS)/ctest --preset threads $(TEST_ARGS)

test-arm: setup
	PATH="$(CURDIR)/$(TOOLS):$$PATH" JOBS=$(JOBS) tests/arm/setup .deps/arm
	cd tests/arm && ../../$(call configure,arm) && ../../$(call build,arm)
	$(TOOLS)/ctest --test-dir build/arm --output-on-failure --parallel $(JOBS) $(TEST_ARGS)

test-cuda12: configure .deps/cuda12/requirements.txt
	$(call build,release,test_cuda12)

.deps/cuda12/requirements.txt: tests/gpu/cuda/cuda12/requirements.txt | setup
	rm -rf $(@D)
	$(TOOLS)/python -m pip install --quiet --no-deps --target $(@D) --requirement $<
	cp $< $@

test-packages: program
	$(TOOLS)/ctest --preset release --build-config from-source --label-regex packages $(TEST_ARGS)

test-models: program package-for-models
	$(MODEL_TOOLS)/python -m pytest tests/models $(PYTEST_ARGS)

fuzz: build
	$(BIN)/graphopt_fuzz cpu 0 100000 100
	$(BIN)/graphopt_fuzz opencl 0 1000

fuzz-files: setup
	$(call configure,libfuzzer)
	$(call build,libfuzzer,file_fuzzers)
	$(TOOLS)/python tests/file_fuzzers/campaign.py --jobs $(JOBS) $(FUZZ_ARGS)

bench: build package-for-models
	$(MODEL_TOOLS)/python bench/suite.py $(BENCH_ARGS)

microbench: build
	$(BIN)/graphopt_benchmarks $(MICROBENCH_ARGS)

study: build setup-models
	$(MODEL_TOOLS)/python bench/study.py $(STUDY_ARGS)

bundle: build setup-models
	PYTHONPATH=bench:models $(MODEL_TOOLS)/python -m gpu.pack $(BUNDLE_ARGS)

package: program
	$(TOOLS)/cpack --config build/release/CPackConfig.cmake -B build/packages

WHEEL_PYTHON ?= $(TOOLS)/python
wheel: setup
	$(call wheel,$(WHEEL_PYTHON),build/packages)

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

package-for-models: setup setup-models
	rm -rf build/models/wheel
	$(call wheel,$(MODEL_TOOLS)/python,build/models/wheel)
	$(MODEL_TOOLS)/python -m pip install --quiet --force-reinstall --no-deps build/models/wheel/*.whl

configure: setup
	$(call configure,release)

# The libraries and the command line, without the tests and benchmarks.
program: configure
	$(call build,release,graphopt_cli graphopt_ort_provider)
