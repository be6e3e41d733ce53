# The programs whose kernels use ordinary memory. They run on the simulated driver and on a real one.
REACH := $(BUILD)/tests/reach
REACH_SOURCE := tests/programs/reach
REACH_SCENARIOS := kinds heaps mappings life forks calls limits histories large_bss
REACH_DRIVER := $(BUILD)/tests/sim/libcuda.so.1
REACH_KIT := $(patsubst %,$(BUILD)/obj/tests/programs/%.c.o,cuda/support reach/kit)
REACH_HEADERS := $(wildcard $(REACH_SOURCE)/*.h) $(addprefix tests/programs/cuda/,support.h device_kit.h)

.PHONY: reach-programs
reach-programs: $(addprefix $(REACH)/,$(REACH_SCENARIOS) kinds.so kinds-no-pie members library.so)
TEST_TARGETS += reach-programs
.SECONDARY: $(REACH_KIT)
-include $(REACH_KIT:.o=.d)

$(REACH)/%: $(REACH_SOURCE)/%.c $(REACH_KIT) $(REACH_HEADERS) | $(REACH_DRIVER)
	$(compile_heap) $(REACH_DRIVER) $(SYSTEM_LIBS)
$(REACH)/%-no-pie: $(REACH_SOURCE)/%.c $(REACH_KIT) $(REACH_HEADERS) | $(REACH_DRIVER)
	$(compile_heap) -no-pie $(REACH_DRIVER) $(SYSTEM_LIBS)
$(REACH)/kinds.so: $(REACH_SOURCE)/kinds.c $(REACH_KIT) $(REACH_HEADERS) | $(REACH_DRIVER)
	$(compile_heap) -shared $(REACH_DRIVER) $(SYSTEM_LIBS)
$(REACH)/library.so: $(REACH_SOURCE)/library.c
	$(compile_heap) -shared
$(REACH)/life: | $(REACH)/library.so
$(REACH)/members: $(REACH_SOURCE)/members.cpp $(REACH_KIT) | $(REACH_DRIVER)
	mkdir -p $(@D) && $(CXX) -std=gnu++17 -I. -o $@ $^ $(REACH_DRIVER) $(SYSTEM_LIBS)

# With its runtime built in, for a GPU host that has none.
$(REACH)/module_array: $(REACH_SOURCE)/module_array.f90 $(REACH_KIT) | $(REACH_DRIVER)
	mkdir -p $(@D) && PATH="$$PATH:$(DEPS)/bin" gfortran -g -J$(@D) -static-libgfortran -o $@ $^ \
	    $(REACH_DRIVER) $(SYSTEM_LIBS)
