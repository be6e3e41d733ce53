/* Programs that meet a stated limit of the routed heap. */
#include <dlfcn.h>

#include "tests/programs/heap/kit.h"

static void open_deeply(void) {
    EXPECT(dlopen("libm.so.6", RTLD_NOW | RTLD_DEEPBIND));
}

static void deep_binding_first(void) {
    open_deeply();
    start_gpu(0);
    free(used_block(LARGE, 1));
    free(used_block(2 * LARGE, 1));
}

static void deep_binding_last(void) {
    start_gpu(0);
    free(used_block(LARGE, 1));
    open_deeply();
    open_deeply();
}

/* Such a plugin calls glibc's free directly, which is fine while the GPU has not had the block. */
static void deep_free_of_unused_block(void) {
    extern void __libc_free(void *);
    open_deeply();
    for (size_t size = 4 * LARGE; size >= LARGE; size -= MIB) {
        void *block = malloc(size);
        EXPECT(block && malloc_usable_size(block) >= size);
        host_fill(block, malloc_usable_size(block), 1);
        __libc_free(block);
    }
    start_gpu(0);
    free(used_block(LARGE, 1));
}

static void gpu_workers(void) {
    void *block = malloc(LARGE);
    pid_t child = fork();
    if (child == 0) {
        cuInit(0);
        if (cuInit(0) != CUDA_SUCCESS) {
            puts("the worker has no GPU");
            exit(0);
        }
        start_gpu(0);
        expect_gpu_reaches(block, LARGE, 1);
        puts("the worker used the GPU");
        exit(0);
    }
    expect_success_of(child);
    free(block);
}

static void late_choice(void) {
    int count;
    void *block = malloc(LARGE);
    setenv("CUDA_VISIBLE_DEVICES", "1", 1);
    start_gpu(0);
    CHECK(cuInit(0));
    CHECK(cuDeviceGetCount(&count));
    expect_gpu_reaches(block, LARGE, 1);
    printf("%d visible\n", count);
    free(block);
}

static void print_status_of_touching(void *memory) {
    start_gpu(0);
    gpu_fill(ADDRESS(memory), 64, 1, NULL);
    cuCtxSynchronize();
    printf("status %d\n", cuCtxSynchronize());
}

static void small_block(void) {
    void *block = malloc(4096);
    print_status_of_touching(block);
    free(block);
}

static void stack(void) {
    uint32_t words[16];
    print_status_of_touching(words);
}

static void global(void) {
    static uint32_t words[MIB];
    print_status_of_touching(words);
}

MAIN(SCENARIO(deep_binding_first), SCENARIO(deep_binding_last), SCENARIO(deep_free_of_unused_block),
     SCENARIO(gpu_workers), SCENARIO(late_choice), SCENARIO(small_block), SCENARIO(stack),
     SCENARIO(global))
