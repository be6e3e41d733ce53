# Mocks of the libraries that shim/compat knows. A scenario program that includes torch.h or ggml.h
# from their folder is linked to those mocks.
COMPAT_BIN := $(BUILD)/tests/compat
COMPAT_SOURCE := tests/programs/compat
COMPAT_HEADERS := $(wildcard $(COMPAT_SOURCE)/*.h)
COMPAT_LINKED := $(addprefix $(COMPAT_BIN)/,libc10.so libc10_cuda.so libggml-base.so)

link_compat_mock = mkdir -p $(@D) && $(CC) $(DIALECT) $(WARNINGS) $(CFLAGS) $(LDFLAGS) -fPIC -shared \
    -o $@ $(filter %.c %.so,$^) $(SYSTEM_LIBS)
link_named_mock = $(link_compat_mock) -Wl,-soname,$(@F),-rpath,'$$ORIGIN'

.PHONY: compat-mocks
compat-mocks: $(COMPAT_LINKED) $(addprefix $(COMPAT_BIN)/,launcher.so cublas.so spy.so \
    cufile.so decoder.so releases user-12.so user-13.so)
TEST_TARGETS += compat-mocks

$(COMPAT_BIN)/libc10.so: $(COMPAT_SOURCE)/c10.c $(COMPAT_HEADERS)
	$(link_named_mock)

$(COMPAT_BIN)/libc10_cuda.so: $(COMPAT_SOURCE)/c10_cuda.c $(COMPAT_BIN)/libc10.so
	$(link_named_mock)

$(COMPAT_BIN)/libggml-base.so: $(COMPAT_SOURCE)/ggml.c $(COMPAT_HEADERS)
	$(link_named_mock)

$(COMPAT_BIN)/launcher.so: $(COMPAT_SOURCE)/launcher.c $(COMPAT_HEADERS)
	$(link_compat_mock)

$(COMPAT_BIN)/cublas.so: $(COMPAT_SOURCE)/cublas.c $(COMPAT_SOURCE)/launcher.c $(COMPAT_HEADERS)
	$(link_compat_mock) -Wl,-Bsymbolic-functions

$(COMPAT_BIN)/cufile.so: $(COMPAT_SOURCE)/cufile.c
	$(link_compat_mock)

$(COMPAT_BIN)/libnvcuvid.so.1: $(COMPAT_SOURCE)/launcher.c $(COMPAT_HEADERS)
	$(link_named_mock)

$(COMPAT_BIN)/decoder.so: $(COMPAT_SOURCE)/launcher.c $(COMPAT_BIN)/libnvcuvid.so.1
	$(link_named_mock) -Wl,--no-as-needed $(COMPAT_BIN)/libnvcuvid.so.1

# As in NVIDIA's, the symbols' version is the soname.
$(addprefix $(COMPAT_BIN)/libcublas.so.,12 13): $(COMPAT_BIN)/libcublas.so.%: $(COMPAT_SOURCE)/release.c
	$(link_named_mock),--default-symver -DNUMBER=$*
$(BUILD)/lint/$(COMPAT_SOURCE)/%: LINT_FLAGS += -DNUMBER=1

$(COMPAT_BIN)/user-%.so: $(COMPAT_SOURCE)/release_user.c $(COMPAT_BIN)/libcublas.so.%
	$(link_named_mock) $(COMPAT_BIN)/libcublas.so.$*

$(COMPAT_BIN)/releases: $(COMPAT_SOURCE)/releases.c
	mkdir -p $(@D) && $(CC) $(DIALECT) $(WARNINGS) $(CFLAGS) $(LDFLAGS) -o $@ $< $(SYSTEM_LIBS)

SPIED := add_arguments operation_prepare pager_stop_overlapping pager_keep_block pager_distrust_tensors \
    $(addprefix pager_tensor_,allocated freed placed)
$(COMPAT_BIN)/spy.so: $(BUILD)/obj/$(COMPAT_SOURCE)/spy.c.o $(LIBRARY_OBJECTS) $(COMMON_OBJECTS) \
    shim/compat/verbs.ld
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -o $@ $^ $(SYSTEM_LIBS) -Wl,--gc-sections,-z,now \
	    $(SPIED:%=-Wl,--wrap=%)
-include $(BUILD)/obj/$(COMPAT_SOURCE)/spy.c.d

COMPAT_USERS := $(patsubst tests/programs/cuda/%.c,$(BUILD)/tests/cuda/%, \
    $(shell grep -lE '$(COMPAT_SOURCE)/(torch|ggml)\.h' tests/programs/cuda/*.c))
$(COMPAT_USERS): | $(COMPAT_LINKED)
$(COMPAT_USERS): private SYSTEM_LIBS += $(COMPAT_LINKED) -Wl,-rpath,'$$ORIGIN/../compat'
