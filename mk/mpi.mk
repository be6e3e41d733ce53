# Programs for real Open MPI and MPICH, and mocks of MPI and libibverbs.

# The linker reads a script that is among its inputs.
$(BUILD)/libmmshim.so $(BUILD)/poison/libmmshim.so: shim/compat/verbs.ld

MPI_BIN := $(BUILD)/tests/mpi
MPI_SOURCE := tests/programs/mpi
MPI_DEPS := openmpi openmpi-headers mpich
MPI_TRIPLET := $(shell uname -m)-linux-gnu
# mk/sim.mk is read later.
MPI_SUPPORT := $(BUILD)/obj/tests/programs/cuda/support.c.o | $(BUILD)/tests/sim/libcuda.so.1

mpi_headers_mpich := $(DEPS)/mpich/usr/include/$(MPI_TRIPLET)/mpich
mpi_headers_openmpi := $(addprefix $(DEPS)/openmpi-headers/usr/lib/$(MPI_TRIPLET)/, \
    openmpi/include fortran/gfortran-mod-15/openmpi)
mpi_c_mpich := -l:libmpich.so.12
mpi_c_openmpi := -l:libmpi.so.40
mpi_fortran_mpich := -l:libmpichfort.so.12
mpi_fortran_openmpi := $(patsubst %,-l:libmpi_%.so.40,usempif08 usempi_ignore_tkr mpifh)

mpi_kind = $(notdir $(@D))
mpi_libraries = -L$(DEPS)/$(mpi_kind)/usr/lib/$(MPI_TRIPLET) $(mpi_c_$(mpi_kind)) \
    -Wl,--allow-shlib-undefined,-rpath-link,$(DEPS)/$(mpi_kind)/usr/lib/$(MPI_TRIPLET)
compile_mpi_test = mkdir -p $(@D) && $(CC) $(DIALECT) $(WARNINGS) $(CFLAGS) -fPIC -o $@ \
    $(filter %.c %.o,$^) $(SYSTEM_LIBS)
with_sim = -L$(SIM) -lcuda

MPI_PROGRAMS := messages groups $(if $(shell command -v gfortran),halo-HEADER halo-MODULE halo-F08)

.PHONY: mpi-mocks mpi-programs mpi-programs-if-fetched
mpi-mocks: $(addprefix $(MPI_BIN)/,loading serial-1.so serial-2.so caller.so regions)
mpi-programs: $(MPI_BIN)/libgpu.so $(foreach kind,openmpi mpich,$(MPI_PROGRAMS:%=$(MPI_BIN)/$(kind)/%))
mpi-programs-if-fetched: $(if $(filter 3,$(words $(wildcard $(MPI_DEPS:%=$(DEPS)/%/.fetched)))),mpi-programs)
TEST_DEPS += $(MPI_DEPS)
TEST_TARGETS += mpi-mocks mpi-programs-if-fetched

define mpi_programs_for
$(MPI_BIN)/$(1)/%: $(MPI_SOURCE)/%.c $(wildcard $(MPI_SOURCE)/*.h) $(MPI_SUPPORT)
	$$(compile_mpi_test) $$(with_sim) $(mpi_headers_$(1):%=-isystem %) $$(mpi_libraries)

# mpif.h declares no interfaces, so the compiler objects to buffers of different types.
$(MPI_BIN)/$(1)/halo-%: $(MPI_SOURCE)/halo.F90 $(MPI_BIN)/libgpu.so
	mkdir -p $$(@D) && gfortran -O1 -w -fallow-argument-mismatch -D$$* -o $$@ $$< -L$(MPI_BIN) -lgpu \
	    $(mpi_headers_$(1):%=-I%) $(mpi_fortran_$(1)) $$(mpi_libraries) -Wl,-rpath-link,$$(SIM)
endef
$(foreach kind,openmpi mpich,$(eval $(call mpi_programs_for,$(kind))))

$(MPI_BIN)/libgpu.so: $(MPI_SOURCE)/gpu.c $(MPI_SOURCE)/held.h $(MPI_SUPPORT)
	$(compile_mpi_test) -shared $(with_sim)

$(MPI_BIN)/loading: $(MPI_SOURCE)/mock/loading.c $(MPI_SUPPORT)
	$(compile_mpi_test) $(with_sim)

$(MPI_BIN)/serial-%.so: $(MPI_SOURCE)/mock/serial.c
	$(compile_mpi_test) -shared -DNUMBER=$*

$(MPI_BIN)/caller.so: $(MPI_SOURCE)/mock/caller.c
	$(compile_mpi_test) -shared -Wl,-z,lazy

$(MPI_BIN)/libibverbs.so.1: $(addprefix tests/programs/verbs/,mock.c mock.map verbs.h)
	$(compile_mpi_test) -shared -Wl,-soname,$(@F),--version-script,$(filter %.map,$^)

$(MPI_BIN)/regions: tests/programs/verbs/regions.c $(MPI_SOURCE)/held.h $(MPI_BIN)/libibverbs.so.1 \
    $(MPI_SUPPORT)
	$(compile_mpi_test) $(with_sim) $(MPI_BIN)/libibverbs.so.1

LINT_DEPS += mpich
$(BUILD)/lint/$(MPI_SOURCE)/%: LINT_FLAGS += -isystem $(mpi_headers_mpich) -DNUMBER=1
