/* life SCENARIO: libraries, threads and contexts come and go around reached memory. */
#include <dlfcn.h>
#include <limits.h>

#include "tests/programs/reach/kit.h"

#define SIZE ((size_t)KIND_SIZE)

/* LIBRARY may name a copy. */
static void *open_library(void) {
    char program[PATH_MAX] = "", path[PATH_MAX + 16];
    EXPECT(readlink("/proc/self/exe", program, sizeof program - 1) > 0);
    *strrchr(program, '/') = '\0';
    snprintf(path, sizeof path, "%s/library.so", program);
    void *library = dlopen(getenv("LIBRARY") ?: path, RTLD_NOW);
    EXPECT(library != NULL);
    return library;
}

static void open_use_and_close(void) {
    launch_nothing();
    for (uint32_t round = 0; round < 3; round++) {
        void *library = open_library();
        uint32_t *data = dlsym(library, "library_data"), *zeros = dlsym(library, "library_zeros");
        EXPECT(data && zeros && data[0] == 1 && zeros[0] == 0);
        expect_reached(data, SIZE, round + 5);
        expect_reached(zeros, 10 * SIZE, round + 5);
        expect_readable(dlsym(library, "library_constants"), SIZE);
        expect_readable(dlsym(library, "library_table"), SIZE);
        uint64_t registration = registration_at(data);
        EXPECT(dlclose(library) == 0 && !cpu_can_read(ADDRESS(data)));
        expect_registration_ended(data, registration);
        device_block(SIZE);
    }
}

static void libraries(void) {
    beside_spinning_kernel(open_use_and_close);
}

/* Far enough down that glibc discards the pages when the thread ends. */
static void *use_stack(void *ending) {
    static char *last;
    static uint64_t last_registration;
    char words[512 * KIB];
    char *page = (char *)((ADDRESS(words) + 64 * KIB) & -PAGE);
    bool is_new = page == last && !is_resident(page);
    expect_reached(words, sizeof words, (uint32_t)gettid());
    if (is_new)
        expect_registration_ended(page, last_registration);
    last = page;
    last_registration = registration_at(page);
    if (ending)
        pthread_exit(NULL);
    return NULL;
}

/* glibc keeps 40 MiB of stacks for later threads, and unmaps the rest. */
static void run_threads(void) {
    static const size_t mebibytes[] = {8, 8, 8, 1, 48, 48, 1, 8};
    launch_nothing();
    for (size_t i = 0; i < sizeof mebibytes / sizeof *mebibytes; i++) {
        pthread_t thread;
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, mebibytes[i] * MIB);
        EXPECT(pthread_create(&thread, &attributes, use_stack, (void *)(i % 2)) == 0);
        EXPECT(pthread_join(thread, NULL) == 0);
        device_block(SIZE);
    }
}

static void threads_end(void) {
    beside_spinning_kernel(run_threads);
}

static void own_thread_stack(void) {
    for (int round = 0; round < 2; round++) {
        pthread_t thread;
        pthread_attr_t attributes;
        char *stack = map_anonymous(NULL, 4 * MIB, READ_WRITE, 0);
        pthread_attr_init(&attributes);
        pthread_attr_setstack(&attributes, stack, 4 * MIB);
        EXPECT(pthread_create(&thread, &attributes, use_stack, NULL) == 0);
        EXPECT(pthread_join(thread, NULL) == 0 && munmap(stack, 4 * MIB) == 0);
    }
}

static void descend(uint32_t levels) { // NOLINT(misc-no-recursion): to grow the stack
    char words[512 * KIB];
    expect_reached(words, sizeof words, levels);
    if (levels)
        descend(levels - 1);
    add_by_argument(words, sizeof words, 1);
    EXPECT(host_holds(words, sizeof words, levels + 1));
}

static void descend_6_mib(void) {
    launch_nothing();
    descend(11);
}

static void deep_stack(void) {
    beside_spinning_kernel(descend_6_mib);
}

static void deep_thread_stack(void) {
    on_another_thread(deep_stack);
}

static void resets(void) {
    uint32_t local[WORDS(SIZE)];
    void *kinds[KINDS];
    gather_kinds(kinds, local);
    for (uint32_t round = 0; round < 3; round++) {
        expect_all_reached(kinds, round);
        CHECK(cuDevicePrimaryCtxReset_v2(0));
        forget_gpu();
        for (int i = 0; i < KINDS; i++)
            EXPECT(host_holds(kinds[i], SIZE, round));
        map_anonymous(kinds[3], SIZE, READ_WRITE, MAP_FIXED);
        start_gpu(0);
    }
}

static void second_context(void) {
    uint32_t local[WORDS(SIZE)];
    void *kinds[KINDS];
    int count;
    gather_kinds(kinds, local);
    CHECK(cuInit(0));
    CHECK(cuDeviceGetCount(&count));
    for (int round = 0; round < 2; round++) {
        CUcontext context;
        CHECK(cuCtxCreate_v2(&context, 0, round % count));
        expect_all_reached(kinds, (uint32_t)round);
        CHECK(cuCtxDestroy_v2(context));
        forget_gpu();
    }
}

/* Short, as it runs once for each call of the shim's. */
static void brief(void) {
    uint32_t local[WORDS(SIZE)];
    void *kinds[KINDS];
    gather_kinds(kinds, local);
    for (int i = 0; i < KINDS; i++)
        expect_reached_by_argument(kinds[i], SIZE, 1);
    map_anonymous(kinds[3], SIZE, READ_WRITE, MAP_FIXED);
    expect_reached_by_argument(kinds[3], SIZE, 2);
}

static void *use_fresh_stack(void *unused) {
    uint32_t local[WORDS(SIZE)];
    expect_reached(local, SIZE, 1);
    return unused;
}

static void *churn(void *index) {
    enum { SLOTS = 8 };
    unsigned state = (unsigned)(uintptr_t)index + 1;
    void *blocks[SLOTS] = {0};
    for (uint32_t step = 0; step < 60; step++) {
        size_t size = sizeof(uint32_t) * (1 + rand_r(&state) % (step % 3 ? 2000 : 80000));
        void **block = &blocks[rand_r(&state) % SLOTS];
        char *mapped;
        switch (rand_r(&state) % 6) {
        case 0:
            free(*block);
            *block = NULL;
            malloc_trim(0);
            break;
        case 1:
            mapped = map_anonymous(NULL, size, READ_WRITE, 0);
            expect_reached(mapped, size, step);
            EXPECT(madvise(mapped, size, MADV_DONTNEED) == 0);
            expect_reached(mapped, size, step + 1);
            EXPECT(munmap(mapped, size) == 0);
            break;
        case 2:
            on_threads(1, use_fresh_stack);
            break;
        default:
            *block = realloc(*block, size);
            expect_reached(*block, size, step);
        }
    }
    return NULL;
}

static void stress(void) {
    on_threads(4, churn);
}

MAIN(SCENARIO(libraries), SCENARIO(threads_end), SCENARIO(own_thread_stack), SCENARIO(deep_stack),
     SCENARIO(deep_thread_stack), SCENARIO(resets), SCENARIO(second_context), SCENARIO(brief),
     SCENARIO(stress))
