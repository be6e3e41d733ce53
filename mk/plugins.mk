# A program that links no GPU library, and a plugin that brings the driver in late.
PLUGIN_OBJECTS := $(call objects,tests/programs/cuda/unlinked)
PLUGIN_PROGRAMS := $(addprefix $(BUILD)/tests/unlinked/,plugin_host plugin.so)

.PHONY: plugin-programs
plugin-programs: $(PLUGIN_PROGRAMS)
TEST_TARGETS += plugin-programs

$(BUILD)/tests/unlinked/plugin_host: $(filter %/plugin_host.c.o,$(PLUGIN_OBJECTS))
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $< -ldl

$(BUILD)/tests/unlinked/plugin.so: $(filter %/plugin.c.o,$(PLUGIN_OBJECTS)) \
    $(BUILD)/obj/tests/programs/cuda/support.c.o | $(BUILD)/tests/sim/libcuda.so.1
	@mkdir -p $(@D)
	$(link_cuda_program) -shared

-include $(PLUGIN_OBJECTS:.o=.d)
