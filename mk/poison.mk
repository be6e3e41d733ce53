# A library for tests, in which a chunk that comes back from being dropped is filled with ones.
POISON := $(BUILD)/poison/libmmshim.so
POISONED := shim/pager/drops.c

.PHONY: poison
poison: $(POISON)
TEST_TARGETS += poison

$(POISON): $(BUILD)/poison/drops.o \
    $(filter-out $(BUILD)/obj/$(POISONED).o,$(LIBRARY_OBJECTS)) $(COMMON_OBJECTS)
	$(link_library)

$(BUILD)/poison/drops.o: $(POISONED) $(BUILD)/obj/$(POISONED).o
	@mkdir -p $(@D)
	$(CC) $(DIALECT) $(WARNINGS) $(CODEGEN) $(CPPFLAGS) $(CFLAGS) -DMMSHIM_POISON -c -o $@ $<
