# The stand-in for managed memory, and the program that checks that it is in place.
STANDIN := $(BUILD)/tests/standin
STANDIN_CHECK := $(BUILD)/obj/tests/drivers/standin/check.c.o
STANDIN_OBJECTS := $(filter-out $(STANDIN_CHECK),$(call objects,tests/drivers/standin))

.PHONY: standin
standin: $(STANDIN)/libstandin.so $(STANDIN)/check
TEST_TARGETS += standin

$(STANDIN)/libstandin.so: $(STANDIN_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -o $@ $^ -Wl,-z,now,-z,defs

$(STANDIN)/check: $(STANDIN_CHECK) $(BUILD)/obj/shim/base/loader.c.o
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -ldl

-include $(patsubst %.o,%.d,$(STANDIN_OBJECTS) $(STANDIN_CHECK))
