/* forks SCENARIO: a process forks while kernels can reach its memory. */
#include <stdatomic.h>

#include "tests/programs/reach/kit.h"

#define SIZE ((size_t)KIND_SIZE)

/* The parent writes while the child lives, which would leave the GPU with the child's pages. */
static void own_copy(void) {
    uint32_t local[WORDS(SIZE)];
    void *kinds[KINDS];
    int go[2], status;
    gather_kinds(kinds, local);
    expect_all_reached(kinds, 1);
    EXPECT(pipe(go) == 0);
    pid_t child = fork();
    if (child == 0) {
        EXPECT(read(go[0], &status, 1) == 1);
        for (int i = 0; i < KINDS; i++) {
            EXPECT(host_holds(kinds[i], SIZE, 1));
            host_fill(kinds[i], SIZE, 9);
        }
        free(kinds[2]);
        malloc_trim(0);
        _exit(munmap(kinds[3], SIZE));
    }
    expect_all_reached(kinds, 2);
    EXPECT(write(go[1], "", 1) == 1 && waitpid(child, &status, 0) == child);
    EXPECT_EQUAL(status, 0);
    for (int i = 0; i < KINDS; i++)
        EXPECT(host_holds(kinds[i], SIZE, 2));
    expect_all_reached(kinds, 3);
}

static void *pinned_at_fork[KINDS];
static int pins_at_fork;

static void count_pins(void) {
    for (int i = 0; i < KINDS; i++)
        pins_at_fork += registration_at(pinned_at_fork[i]) != 0;
}

static _Atomic uint64_t *counters[2];
static atomic_bool has_forked;

static void *count_up(void *unused) {
    while (!has_forked) {
        ++*counters[0];
        ++*counters[1];
    }
    return unused;
}

static void expect_counters_agree(void) {
    EXPECT(*counters[0] - *counters[1] <= 1);
}

/* Linux copies pinned pages one by one while other threads go on writing. The simulated driver
 * pins nothing, so there only the count of pins can show that. */
static void one_moment(void) {
    uint32_t local[WORDS(SIZE)];
    pthread_t writer;
    char *far_apart = map_anonymous(NULL, MIB, READ_WRITE, MAP_POPULATE);
    counters[0] = (void *)far_apart;
    counters[1] = (void *)(far_apart + MIB - PAGE);
    gather_kinds(pinned_at_fork, local);
    EXPECT(pthread_atfork(count_pins, NULL, NULL) == 0);
    EXPECT(pthread_create(&writer, NULL, count_up, NULL) == 0);
    for (uint32_t round = 0; round < 5; round++) {
        expect_all_reached(pinned_at_fork, round);
        EXPECT_EQUAL(in_child(expect_counters_agree), 0);
    }
    has_forked = true;
    EXPECT(pthread_join(writer, NULL) == 0);
    EXPECT_EQUAL(pins_at_fork, 0);
}

static void do_nothing(void) {
}

/* glibc changes its fast bins without the locks that a fork takes. */
static void free_and_fork(void) {
    void *volatile blocks[100];
    launch_nothing();
    mallopt(M_MXFAST, 128);
    size_t in_fast_bins = mallinfo2().smblks;
    for (size_t i = 0; i < 100; i++)
        blocks[i] = malloc(40);
    for (size_t i = 0; i < 100; i++)
        free(blocks[i]);
    EXPECT(mallinfo2().smblks <= in_fast_bins);
    EXPECT_EQUAL(in_child(do_nothing), 0);
}

static void beside_kernel(void) {
    beside_spinning_kernel(free_and_fork);
}

/* The program may use its device address in a call that pins nothing. */
static void registered(void) {
    char *block = map_anonymous(NULL, SIZE, READ_WRITE, 0);
    expect_reached(block, SIZE, 1);
    CHECK(cuMemHostRegister_v2(block, SIZE, CU_MEMHOSTREGISTER_DEVICEMAP));
    EXPECT_EQUAL(in_child(do_nothing), 0);
    EXPECT(registration_at(block) != 0);
    CHECK(cuMemHostUnregister(block));
    EXPECT_EQUAL(in_child(do_nothing), 0);
    EXPECT_EQUAL(registration_at(block), 0);
}

/* Only an argument can have that part pinned, and the later launches have none. */
static void part_of_file(void) {
    size_t size = 3072 * MIB;
    int file = file_with("sparse", "", 0);
    EXPECT(ftruncate(file, (off_t)size) == 0);
    char *mapped = mmap(NULL, size, READ_WRITE, MAP_PRIVATE, file, 0);
    EXPECT(mapped != MAP_FAILED);
    expect_reached_by_argument(mapped + size / 2, SIZE, 1);
    EXPECT_EQUAL(in_child(do_nothing), 0);
    expect_reached_by_stored_pointer(mapped + size / 2, SIZE, 2);
}

static void memset_first(void) {
    for (size_t size = SIZE; size < 16 * MIB; size *= 256) {
        uint32_t *block = malloc(size);
        expect_reached(block, size, 1);
        EXPECT_EQUAL(in_child(do_nothing), 0);
        CHECK(cuMemsetD32_v2(ADDRESS(block), 7, WORDS(size)));
        CHECK(cuCtxSynchronize());
        EXPECT_EQUAL(block[WORDS(size) - 1], 7);
        free(block);
    }
}

/* On an older driver, the fork leaves a thread that waits for the spinning kernel. */
static void fork_and_capture(void) {
    launch_nothing();
    EXPECT_EQUAL(in_child(do_nothing), 0);
    CHECK(cuStreamBeginCapture_v2(own_stream(), CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(launch(kernel("nothing"), own_stream(), NULL));
    end_capture(own_stream());
}

static void then_captures(void) {
    beside_spinning_kernel(fork_and_capture);
}

MAIN(SCENARIO(own_copy), SCENARIO(one_moment), SCENARIO(beside_kernel), SCENARIO(registered),
     SCENARIO(part_of_file), SCENARIO(memset_first), SCENARIO(then_captures))
