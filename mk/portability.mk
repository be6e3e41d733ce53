# Builds for other platforms, each in a folder of its own, and the programs that the tests run there.

# -B: gcc would take the start files from the host's folders before the sysroot's.
OLD_SYSROOT := $(DEPS)/glibc-2.17/x86_64-conda-linux-gnu/sysroot
ON_OLD_GLIBC := BUILD=$(BUILD)/glibc-2.17 \
    CC='$(CC) --sysroot=$(OLD_SYSROOT) -B$(OLD_SYSROOT)/usr/lib64'
ON_AARCH64 := BUILD=$(BUILD)/aarch64 CC='$(DEPS)/bin/aarch64-linux-gnu-gcc --sysroot=$(DEPS)/aarch64'

JOB_PROGRAMS := $(addprefix $(BUILD)/tests/jobs/,round_trip small_blocks malloc_family operator_new)
LOOKUP_PROGRAMS := $(addprefix $(BUILD)/tests/portability/,lookups first.so second.so)
TEST_TARGETS += $(JOB_PROGRAMS)
$(BUILD)/lint/tests/programs/portability/%: LINT_FLAGS += -DNAME='"lint"'
$(BUILD)/lint/tests/programs/jobs/%.cpp.tidy: LINT_FLAGS += -fsized-deallocation

# The tests call these, so that a fault on one platform fails its tests alone.
.PHONY: for-glibc-2.17 for-aarch64 portable-parts
for-glibc-2.17:
	@$(MAKE) $(PARALLEL) $(ON_OLD_GLIBC) portable-parts
for-aarch64:
	@$(MAKE) $(PARALLEL) $(ON_AARCH64) portable-parts
portable-parts: all $(BUILD)/tests/jobs/round_trip $(BUILD)/tests/cuda/sim_kernels $(LOOKUP_PROGRAMS)

# -fPIC: run by hand, glibc 2.17's loader gets a program's copy relocations wrong.
compile_portable = mkdir -p $(@D) && $(CC) $(DIALECT) $(WARNINGS) -fPIC $(CFLAGS) -o $@ $<

$(BUILD)/tests/jobs/%: tests/programs/jobs/%.c tests/programs/jobs/driver.h
	$(compile_portable) -ldl

$(BUILD)/tests/jobs/%: tests/programs/jobs/%.cpp tests/programs/jobs/driver.h
	mkdir -p $(@D) && $(CXX) -std=gnu++17 -fsized-deallocation -o $@ $< -ldl

$(BUILD)/tests/portability/lookups: tests/programs/portability/lookups.c
	$(compile_portable) -ldl

$(BUILD)/tests/portability/second.so: tests/programs/portability/layer.c
	$(compile_portable) -shared -DNAME='"second"' -Wl,-soname,second.so -ldl

$(BUILD)/tests/portability/first.so: tests/programs/portability/layer.c $(BUILD)/tests/portability/second.so
	$(compile_portable) -shared -DNAME='"first"' -Wl,--no-as-needed,-rpath,'$$ORIGIN' $(word 2,$^) -ldl
