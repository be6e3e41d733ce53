# `mmshim doctor --json` shares the report's JSON writer.
$(BUILD)/mmshim $(POLICY_TESTS)/mmshim: $(BUILD)/obj/shim/report/json_writer.c.o

$(BUILD)/tests/report/tally_script: $(BUILD)/obj/tests/programs/report/tally_script.c.o \
    $(call objects,shim/report) $(COMMON_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(SYSTEM_LIBS) -Wl,--gc-sections,--wrap=rename,-z,now

TEST_TARGETS += $(BUILD)/tests/report/tally_script
-include $(BUILD)/obj/tests/programs/report/tally_script.c.d
