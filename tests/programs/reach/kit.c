#include "tests/programs/reach/kit.h"

#include <dlfcn.h>
#include <fcntl.h>

/* In the driver's pinned memory, so that a kernel can fault only on the memory under test. */
struct mailbox {
    void *pointer;
    uint64_t total;
    uint32_t flag;
};

static __thread CUstream stream;
static __thread struct mailbox *mailbox;

CUstream own_stream(void) {
    if (!stream) {
        CUcontext context;
        if (cuCtxGetCurrent(&context) != CUDA_SUCCESS || !context)
            start_gpu(0);
        stream = new_stream(CU_STREAM_NON_BLOCKING);
        CHECK(cuMemHostAlloc((void **)&mailbox, sizeof *mailbox, CU_MEMHOSTALLOC_PORTABLE));
    }
    return stream;
}

static struct mailbox *own_mailbox(void) {
    own_stream();
    return mailbox;
}

void forget_gpu(void) {
    stream = NULL;
    forget_kernels();
}

static void run(const char *name, void **arguments) {
    CUstream own = own_stream();
    CHECK(launch(kernel(name), own, arguments));
    CHECK(cuStreamSynchronize(own));
}

void launch_nothing(void) {
    run("nothing", NULL);
}

void add_by_argument(void *words, size_t size, uint32_t amount) {
    run("add_each", (void *[]){&words, &(uint64_t){WORDS(size)}, &amount});
}

void add_through(const void *slot, size_t size, uint32_t amount) {
    run("add_indirect", (void *[]){&slot, &(uint64_t){WORDS(size)}, &amount});
}

void expect_reached_by_argument(void *memory, size_t size, uint32_t seed) {
    host_fill(memory, size, seed - 1);
    add_by_argument(memory, size, 1);
    EXPECT(host_holds(memory, size, seed));
}

void expect_reached_by_stored_pointer(void *memory, size_t size, uint32_t seed) {
    host_fill(memory, size, seed - 1);
    own_mailbox()->pointer = memory;
    add_through(&mailbox->pointer, size, 1);
    EXPECT(host_holds(memory, size, seed));
}

void expect_reached(void *memory, size_t size, uint32_t seed) {
    expect_reached_by_stored_pointer(memory, size, ~seed);
    expect_reached_by_argument(memory, size, seed);
}

static uint64_t total_by(const char *name, const void *memory, uint64_t count) {
    uint64_t *total = &own_mailbox()->total;
    *total = 0;
    run(name, (void *[]){&total, &memory, &count});
    return *total;
}

void expect_readable(const void *memory, size_t size) {
    uint64_t total = total_by("sum", memory, WORDS(size)), expected = 0;
    for (size_t i = 0; i < WORDS(size); i++)
        expected += ((const uint32_t *)memory)[i];
    EXPECT_EQUAL(total, expected);
}

uint64_t gpu_list_total(const struct list_node *head) {
    return total_by("walk", head, 0);
}

uint64_t gpu_word_count(const char *text, size_t size) {
    return total_by("count_words", text, size);
}

uint64_t registration_at(const void *address) {
    static __typeof__(cuPointerGetAttributes) *ask;
    if (!ask) {
        __typeof__(dlsym) *look_up = dlvsym(RTLD_DEFAULT, "dlsym", "GLIBC_2.2.5")
                                         ?: dlvsym(RTLD_DEFAULT, "dlsym", "GLIBC_2.17");
        EXPECT(look_up != NULL);
        ask = look_up(dlopen("libcuda.so.1", RTLD_LAZY), "cuPointerGetAttributes");
        EXPECT(ask != NULL);
    }
    unsigned type = 0;
    uint64_t number = 0;
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                   CU_POINTER_ATTRIBUTE_BUFFER_ID};
    CHECK(ask(2, asked, (void *[]){&type, &number}, ADDRESS(address)));
    return type == CU_MEMORYTYPE_HOST ? number : 0;
}

void expect_registration_ended(const void *address, uint64_t earlier) {
    bool is_stale = earlier && registration_at(address) == earlier;
    EXPECT(!is_stale);
}

bool is_resident(void *page) {
    unsigned char state;
    return mincore(page, PAGE, &state) == 0 && state & 1;
}

char *map_anonymous(void *address, size_t size, int protection, int flags) {
    char *memory = mmap(address, size, protection, ANONYMOUS | flags, -1, 0);
    EXPECT(memory != MAP_FAILED && (!address || memory == address));
    return memory;
}

int file_with(const char *name, const void *bytes, size_t size) {
    int file = open(name, O_RDWR | O_CREAT | O_TRUNC, 0600);
    EXPECT(file >= 0 && write(file, bytes, size) == (ssize_t)size);
    return file;
}

static void *call(void *function) {
    ((void (*)(void))function)();
    return NULL;
}

void on_another_thread(void (*function)(void)) {
    pthread_t thread;
    EXPECT(pthread_create(&thread, NULL, call, function) == 0 && pthread_join(thread, NULL) == 0);
}

CUstream spin_on(uint32_t *flag) {
    /* A real driver may wait for the device when it first loads a kernel. */
    uint32_t *ready = &own_mailbox()->flag;
    *ready = 1;
    run("spin", (void *[]){&ready});
    expect_reached(ready, sizeof *ready, 0);
    expect_readable(ready, sizeof *ready);
    gpu_list_total(NULL);
    launch_nothing();

    CUstream spinning = new_stream(CU_STREAM_NON_BLOCKING);
    run("set_flag", (void *[]){&ready, &(uint32_t){0}});
    *flag = 0;
    CHECK(LAUNCH("set_flag", spinning, &ready, &(uint32_t){1}));
    CHECK(LAUNCH("spin", spinning, &flag));
    while (!__atomic_load_n(ready, __ATOMIC_SEQ_CST))
        usleep(100);
    return spinning;
}

void end_spin(CUstream spinning, uint32_t *flag) {
    EXPECT_EQUAL(cuStreamQuery(spinning), CUDA_ERROR_NOT_READY);
    open_latch(flag);
    CHECK(cuStreamSynchronize(spinning));
}

void beside_spinning_kernel(void (*function)(void)) {
    static uint32_t global;
    uint32_t local, *flag = NULL;
    const char *kind = getenv("FLAG");
    if (!kind) {
        function();
        return;
    }
    own_stream();
    if (!strcmp(kind, "pinned"))
        CHECK(cuMemHostAlloc((void **)&flag, sizeof *flag, CU_MEMHOSTALLOC_PORTABLE));
    else if (!strcmp(kind, "global"))
        flag = &global;
    else if (!strcmp(kind, "small"))
        flag = malloc(sizeof *flag);
    else if (!strcmp(kind, "stack"))
        flag = &local;
    else if (!strcmp(kind, "mapping"))
        flag = (uint32_t *)map_anonymous(NULL, PAGE, READ_WRITE, 0);
    EXPECT(flag != NULL);
    CUstream spinning = spin_on(flag);
    function();
    end_spin(spinning, flag);
}

void gather_kinds(void *kinds[KINDS], void *on_stack) {
    static uint32_t global[WORDS(KIND_SIZE)];
    kinds[0] = on_stack;
    kinds[1] = global;
    kinds[2] = malloc(KIND_SIZE);
    kinds[3] = map_anonymous(NULL, KIND_SIZE, READ_WRITE, 0);
}

void expect_all_reached(void *kinds[KINDS], uint32_t seed) {
    for (int i = 0; i < KINDS; i++)
        expect_reached(kinds[i], KIND_SIZE, seed);
}
