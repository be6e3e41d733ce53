/* heaps SCENARIO: glibc gives memory back where no preload sees it, and takes it again.
 * Those that shrink the heap print whether pages went back to the system. */
#include "tests/programs/reach/kit.h"

enum { NODE_SIZE = 16000, MOST_NODES = 5500, ROUNDS = 3 };

static struct list_node *nodes[MOST_NODES];
static size_t node_count;
static bool trims;

/* What was known of each node's middle page in the last round. */
static struct {
    char *page;
    uint64_t registration;
    bool went_back;
} samples[MOST_NODES];

static void build_and_walk(uint32_t round) {
    /* A hole below the nodes takes the driver's own blocks, which would hold the top up. */
    void *hole[16];
    uint64_t total = 0;
    for (size_t i = 0; i < 16; i++)
        hole[i] = malloc(NODE_SIZE);
    for (size_t i = 0; i < node_count; i++) {
        nodes[i] = memset(malloc(NODE_SIZE), (int)round, NODE_SIZE);
        *nodes[i] = (struct list_node){i ? ADDRESS(nodes[i - 1]) : 0, i * (round + 1)};
        total += nodes[i]->value;
    }
    for (size_t i = 0; i < 16; i++)
        free(hole[i]);
    EXPECT_EQUAL(gpu_list_total(nodes[node_count - 1]), total);
    for (size_t i = 0; i < node_count; i++)
        if (samples[i].went_back)
            expect_registration_ended(samples[i].page, samples[i].registration);
    for (size_t i = 1; i <= 4; i++)
        expect_reached(nodes[i * node_count / 4 - 1], NODE_SIZE, round);
}

/* With `trims` the last node stays, so that only malloc_trim can give the others back. */
static bool free_and_shrink(void) {
    size_t gone = 0;
    for (size_t i = 0; i < node_count; i++) {
        samples[i].page = (char *)((ADDRESS(nodes[i]) + NODE_SIZE / 2) & -PAGE);
        samples[i].registration = registration_at(samples[i].page);
    }
    for (size_t i = 0; i < node_count - trims; i++)
        free(nodes[i]);
    if (trims)
        malloc_trim(0);
    for (size_t i = 0; i < node_count; i++)
        gone += samples[i].went_back = !is_resident(samples[i].page);
    if (trims) {
        expect_reached(nodes[node_count - 1], NODE_SIZE, 7);
        free(nodes[node_count - 1]);
    }
    return gone > node_count / 8;
}

static void cycle(void) {
    bool shrank = false;
    launch_nothing();
    registration_at(nodes);
    for (uint32_t round = 1; round <= ROUNDS; round++) {
        build_and_walk(round);
        shrank |= free_and_shrink();
        /* The driver refuses this while a registration outlives its mapping. */
        void *pinned;
        CHECK(cuMemHostAlloc(&pinned, 4 * MIB, 0));
        if (!getenv("FLAG"))
            CHECK(cuMemFreeHost(pinned));
    }
    puts(shrank ? "shrank" : "kept");
}

static void main_shrinks(void) {
    node_count = 12 * MIB / NODE_SIZE;
    beside_spinning_kernel(cycle);
}

static void main_is_trimmed(void) {
    trims = true;
    main_shrinks();
}

static void cycle_on_thread(void) {
    on_another_thread(cycle);
}

static void arena_shrinks(void) {
    node_count = 12 * MIB / NODE_SIZE;
    beside_spinning_kernel(cycle_on_thread);
}

/* Past 64 MiB a thread's arena has a second mapping, which glibc unmaps when it is free. */
static void large_arena_shrinks(void) {
    node_count = 80 * MIB / NODE_SIZE;
    beside_spinning_kernel(cycle_on_thread);
}

static void large_arena_is_trimmed(void) {
    trims = true;
    large_arena_shrinks();
}

static void *make_nodes(void *unused) {
    for (size_t i = 0; i < node_count; i++)
        nodes[i] = calloc(1, NODE_SIZE);
    return unused;
}

/* Before the first launch, so that the shim must find which of the arena's heaps are left. */
static void arena_before_launch(void) {
    node_count = 80 * MIB / NODE_SIZE;
    const char *for_children = getenv("FOR_CHILDREN");
    if (for_children)
        setenv("GLIBC_TUNABLES", for_children, 1);
    on_threads(1, make_nodes);
    for (size_t i = 0; i < node_count; i += MIB / NODE_SIZE)
        expect_reached(nodes[i], NODE_SIZE, 1);
}

static void free_and_map_again(void) {
    for (size_t size = 128 * KIB; size < 2 * MIB; size += size / 2 + 4) {
        size &= -sizeof(uint32_t);
        for (uint32_t round = 0; round < 2; round++) {
            void *block = round ? calloc(1, size) : malloc(size);
            expect_reached(block, size, round);
            free(block);
        }
        void *aligned = memalign(64 * KIB, size);
        expect_reached(aligned, size, 2);
        free(aligned);
    }
}

static void resize(void) {
    static const size_t sizes[] = {200, 300, 900, 1900, 500, 130, 1, 1000};
    size_t kept = 128 * KIB;
    void *block = malloc(kept);
    expect_reached(block, kept, 0);
    for (uint32_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        size_t size = sizes[i] * KIB;
        block = realloc(block, size);
        EXPECT(host_holds(block, size < kept ? size : kept, i));
        expect_reached(block, size, i + 1);
        kept = size;
    }
    free(block);
}

/* A fixed threshold, or glibc would raise it at the first free. */
static void mapped_blocks(void) {
    mallopt(M_MMAP_THRESHOLD, 128 * KIB);
    beside_spinning_kernel(free_and_map_again);
}

static void mapped_realloc(void) {
    mallopt(M_MMAP_THRESHOLD, 128 * KIB);
    beside_spinning_kernel(resize);
}

static void default_threshold(void) {
    beside_spinning_kernel(resize);
    beside_spinning_kernel(free_and_map_again);
}

MAIN(SCENARIO(main_shrinks), SCENARIO(main_is_trimmed), SCENARIO(arena_shrinks),
     SCENARIO(large_arena_shrinks), SCENARIO(large_arena_is_trimmed), SCENARIO(arena_before_launch),
     SCENARIO(mapped_blocks), SCENARIO(mapped_realloc), SCENARIO(default_threshold))
