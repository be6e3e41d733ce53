/* Where a block lies, and from when on. */
#include "tests/programs/heap/kit.h"

static void print_kinds_around_launch(void *block) {
    printf("%s, ", memory_kind(ADDRESS(block)));
    expect_gpu_reaches(block, LARGE, 5);
    puts(memory_kind(ADDRESS(block)));
    free(block);
}

static void after_start(void) {
    start_gpu(0);
    print_kinds_around_launch(malloc(LARGE));
}

static void before_start(void) {
    void *block = malloc(LARGE);
    start_gpu(0);
    print_kinds_around_launch(block);
}

static void before_choosing_second_gpu(void) {
    void *block = malloc(LARGE);
    start_gpu(1);
    print_kinds_around_launch(block);
    print_kinds_around_launch(malloc(LARGE));
}

static void nested_pointer(void) {
    start_gpu(0);
    void *inner = malloc(LARGE), **outer = malloc(LARGE);
    EXPECT(inner && outer);
    host_fill(inner, LARGE, 1);
    *outer = inner;
    CHECK(LAUNCH("add_indirect", NULL, &outer, &(uint64_t){WORDS(LARGE)}, &(uint32_t){2}));
    CHECK(cuCtxSynchronize());
    EXPECT(host_holds(inner, LARGE, 3));
    free(inner);
    free(outer);
}

static void named_from_inside(void) {
    start_gpu(0);
    char *named = malloc(LARGE), *bystander = malloc(LARGE);
    expect_gpu_reaches(named + MIB, MIB, 5);
    printf("%s, %s\n", memory_kind(ADDRESS(named)), memory_kind(ADDRESS(bystander)));
    free(named);
    free(bystander);
}

static void named_by_copy(void) {
    start_gpu(0);
    void *block = calloc(1, LARGE);
    CHECK(cuMemcpyHtoD_v2(device_block(MIB), block, MIB));
    puts(memory_kind(ADDRESS(block)));
    free(block);
}

static void at_threshold(void) {
    start_gpu(0);
    void *below = malloc(2 * MIB - 1), *at = malloc(2 * MIB), *counted = calloc(MIB, 2);
    printf("%s, %s, %s\n", memory_kind(ADDRESS(below)), memory_kind(ADDRESS(at)),
           memory_kind(ADDRESS(counted)));
    free(below);
    free(at);
    free(counted);
}

/* For a limit of 8 MiB. */
static void past_limit(void) {
    start_gpu(0);
    void *blocks[3];
    for (int round = 0; round < 2; round++) {
        for (uint32_t i = 0; i < 3; i++) {
            EXPECT(blocks[i] = malloc(LARGE + round * MIB / 2));
            host_fill(blocks[i], LARGE, i);
        }
        CHECK(launch(kernel("nothing"), NULL, NULL));
        for (uint32_t i = 0; i < 3; i++) {
            EXPECT(host_holds(blocks[i], LARGE, i));
            printf("%s%s", memory_kind(ADDRESS(blocks[i])), i < 2 ? ", " : "\n");
            free(blocks[i]);
        }
    }
}

/* For a limit that has room for one of the two. */
static void named_before_bystander(void) {
    start_gpu(0);
    void *bystander = malloc(LARGE);
    free(used_block(LARGE, 1));
    free(bystander);
}

static void neighbours(void) {
    EXPECT(mallopt(M_MMAP_MAX, 0));
    start_gpu(0);
    uintptr_t page = (uintptr_t)getpagesize();
    char *first = malloc(LARGE), *second = malloc(LARGE);
    EXPECT(first < second && second < first + LARGE + 2 * page);
    EXPECT((ADDRESS(first) + LARGE - 1) / page < ADDRESS(second) / page);
    expect_gpu_reaches(second, LARGE, 1);
    free(first);
    free(second);
}

static void no_gpu(void) {
    void *block = malloc(LARGE);
    EXPECT(block);
    host_fill(block, LARGE, 1);
    pid_t child = fork();
    if (child == 0)
        _exit(!host_holds(block, LARGE, 1));
    expect_success_of(child);
    printf("cuInit gives %d\n", cuInit(0));
    free(block);
}

MAIN(SCENARIO(after_start), SCENARIO(before_start), SCENARIO(before_choosing_second_gpu),
     SCENARIO(nested_pointer), SCENARIO(named_from_inside), SCENARIO(named_by_copy),
     SCENARIO(at_threshold), SCENARIO(past_limit), SCENARIO(named_before_bystander),
     SCENARIO(neighbours), SCENARIO(no_gpu))
