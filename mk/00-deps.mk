# Where fetched tools and libraries live. Named to be read first, so every mk file can use it.
DEPS ?= $(BUILD)/deps
override DEPS := $(abspath $(DEPS))
export DEPS
export PATH := $(PATH):$(DEPS)/bin

# For a sub-make: one job a core, unless the caller has chosen.
PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
MAKEFLAGS += --no-print-directory

.PHONY: deps
deps:
	scripts/fetch-deps
