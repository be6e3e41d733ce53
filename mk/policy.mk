# The policy's test programs, and `make fuzz [FUZZ_SECONDS=600]`, which needs clang with libFuzzer.
POLICY_PROGRAMS := tests/programs/policy
POLICY_TESTS := $(BUILD)/tests/policy
POLICY_OBJECTS := $(call objects,policy) \
    $(patsubst %,$(BUILD)/obj/shim/base/%.c.o,small_file job host_memory)
SITE_CONFIG_OBJECT := $(POLICY_TESTS)/config.o

TEST_TARGETS += $(addprefix $(POLICY_TESTS)/,mmshim footprint host_memory job match properties)

# These programs read their site file from ./etc, so that a test can supply one.
$(SITE_CONFIG_OBJECT): shim/base/config.c $(BUILD)/obj/shim/base/config.c.o
	@mkdir -p $(@D)
	$(CC) $(DIALECT) $(WARNINGS) $(CFLAGS) -DSYSCONFDIR='"etc"' -c -o $@ $<

$(POLICY_TESTS)/mmshim: $(COMMAND_OBJECTS) $(SITE_CONFIG_OBJECT) \
    $(filter-out %/base/config.c.o,$(COMMON_OBJECTS))
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(SYSTEM_LIBS) -Wl,--gc-sections

$(POLICY_TESTS)/properties: $(POLICY_PROGRAMS)/invariants.c
$(POLICY_TESTS)/footprint: WRAPPED := -Wl,--wrap=open,--wrap=read,--wrap=mmap,-z,now
$(POLICY_TESTS)/%: $(POLICY_PROGRAMS)/%.c $(SITE_CONFIG_OBJECT) $(POLICY_OBJECTS)
	$(CC) $(DIALECT) $(WARNINGS) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(WRAPPED) -lpthread

FUZZ_CC ?= clang
FUZZ_SECONDS ?= 600
FUZZ := $(BUILD)/fuzz

$(FUZZ)/policy: $(POLICY_PROGRAMS)/fuzz.c $(POLICY_PROGRAMS)/invariants.c $(wildcard policy/*)
	@mkdir -p $(@D)
	$(FUZZ_CC) $(DIALECT) -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
	    -o $@ $(filter %.c,$^)

# The seeds are the example, with its rules switched on, in two encodings. The dictionary is every
# quoted word of the tables.
.PHONY: fuzz
fuzz: $(FUZZ)/policy
	@mkdir -p $(FUZZ)/corpus
	sed -e '/^#[ #]/d' -e 's/^#//' mmshim.conf.example >$(FUZZ)/corpus/example
	iconv -f UTF-8 -t UTF-16 $(FUZZ)/corpus/example >$(FUZZ)/corpus/example-utf16
	printf '[rule a]\nsource = managed\nadvise = none\n\fPRESET=hipdf\fHOST_LIMIT=1.5%%' \
	    >$(FUZZ)/corpus/variables
	grep -ohE '"[][a-zA-Z_-]+"' policy/*.c | sort -u >$(FUZZ)/words
	$< -max_total_time=$(FUZZ_SECONDS) -max_len=4096 -timeout=5 -print_final_stats=1 \
	    -dict=$(FUZZ)/words -artifact_prefix=$(FUZZ)/ $(FUZZ)/corpus
