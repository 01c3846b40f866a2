# The front door to the CMake presets. docs/building.md describes every target.

DEPS := .deps/build/bin
MODEL_DEPS := .deps/models/bin
BIN := build/release/bin
JOBS ?= $(shell nproc)

# $(call build,PRESET[,TARGETS])
define build
$(DEPS)/cmake --preset $(1) --log-level=WARNING
$(DEPS)/cmake --build --preset $(1) --parallel $(JOBS) $(if $(2),--target $(2))
endef

.PHONY: build setup test
.NOTPARALLEL:

build: setup
	$(call build,release)

setup:
	@cmake/setup/create-environment environment.yml .deps/build

test: build
	$(DEPS)/ctest --preset release --parallel $(JOBS) $(TEST_ARGS)
