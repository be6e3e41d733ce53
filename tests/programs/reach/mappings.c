/* mappings SCENARIO: a mapping that kernels have used changes, and they then see what the CPU sees.
 * With FLAG, a kernel spins all the while. */
#include <errno.h>
#include <sys/shm.h>

#include "tests/programs/reach/kit.h"

#define PART (256 * KIB)
#define SIZE (3 * PART)

static char *memory;
static uint64_t registration; /* that of the middle part */

/* Behind it is room to grow into, which the caller may unmap. */
static void map_and_use(void) {
    launch_nothing();
    memory = map_anonymous(NULL, 2 * SIZE, PROT_NONE, 0);
    map_anonymous(memory, SIZE, READ_WRITE, MAP_FIXED);
    expect_reached(memory, SIZE, 1);
    registration = registration_at(memory + PART);
}

static void expect_zeros(const char *bytes, size_t size) {
    EXPECT(!bytes[0] && !memcmp(bytes, bytes + 1, size - 1));
}

/* The shim may keep the old pages for the new mapping, and then their registration too. */
static void expect_new_pages(char *start, size_t size) {
    if (is_resident(memory + PART))
        registration = 0;
    expect_zeros(start, size);
    expect_reached(start, size, 2);
    expect_registration_ended(memory + PART, registration);
}

static void expect_ends_kept(void) {
    EXPECT(host_holds(memory, PART, 1) && host_holds(memory + 2 * PART, PART, 1 + WORDS(2 * PART)));
    expect_reached(memory, PART, 3);
    expect_reached(memory + 2 * PART, PART, 4);
}

static void unmaps_whole(void) {
    map_and_use();
    EXPECT(munmap(memory, SIZE) == 0 && !cpu_can_read(ADDRESS(memory)));
    expect_new_pages(map_anonymous(memory, SIZE, READ_WRITE, MAP_FIXED), SIZE);
}

static void unmaps_part(void) {
    map_and_use();
    EXPECT(munmap(memory + PART, PART) == 0 && !cpu_can_read(ADDRESS(memory + PART)));
    expect_new_pages(map_anonymous(memory + PART, PART, READ_WRITE, MAP_FIXED), PART);
    expect_ends_kept();
}

/* A hint is followed only where nothing is mapped. */
static void frees_address(void) {
    map_and_use();
    EXPECT(munmap(memory + PART, PART) == 0);
    expect_new_pages(map_anonymous(memory + PART, PART, READ_WRITE, 0), PART);
    EXPECT(mremap(memory, SIZE, PART, 0) == memory);
    expect_reached(map_anonymous(memory + PART, 2 * PART, READ_WRITE, 0), 2 * PART, 3);
}

/* The driver refuses both while a registration outlives its mapping. */
static void expect_allocations_work(void) {
    void *pinned;
    CUdeviceptr block = device_block(PART);
    CHECK(cuMemHostAlloc(&pinned, PART, 0));
    expect_reached(pinned, PART, 5);
    CHECK(cuMemcpyHtoDAsync_v2(block, pinned, PART, own_stream()));
    add_by_argument((void *)block, PART, 1);
    CHECK(cuMemcpyDtoHAsync_v2(pinned, block, PART, own_stream()));
    CHECK(cuStreamSynchronize(own_stream()));
    EXPECT(host_holds(pinned, PART, 6));
}

static void allocates_after_unmap(void) {
    map_and_use();
    EXPECT(munmap(memory + PART, PART) == 0);
    expect_allocations_work();
    expect_ends_kept();
    EXPECT(munmap(memory, PART) == 0 && munmap(memory + 2 * PART, PART) == 0);
    expect_allocations_work();
}

static void maps_over(void) {
    map_and_use();
    expect_new_pages(map_anonymous(memory + PART, PART, READ_WRITE, MAP_FIXED), PART);
    expect_ends_kept();
}

static void maps_file_over(void) {
    map_and_use();
    int file = file_with("words.bin", memory, PART);
    EXPECT(mmap(memory + PART, PART, PROT_READ, MAP_PRIVATE | MAP_FIXED, file, 0) == memory + PART);
    expect_readable(memory, SIZE);
    expect_registration_ended(memory + PART, registration);
}

static void grows(void) {
    map_and_use();
    EXPECT(munmap(memory + SIZE, SIZE) == 0 && mremap(memory, SIZE, 2 * SIZE, 0) == memory);
    EXPECT(host_holds(memory, SIZE, 1));
    expect_reached(memory, 2 * SIZE, 2);
}

static void shrinks(void) {
    map_and_use();
    EXPECT(mremap(memory, SIZE, PART, 0) == memory && host_holds(memory, PART, 1));
    expect_new_pages(map_anonymous(memory + PART, 2 * PART, READ_WRITE, MAP_FIXED), 2 * PART);
    expect_reached(memory, SIZE, 3);
}

static void moves(void) {
    map_and_use();
    char *moved = mremap(memory, SIZE, 2 * SIZE, MREMAP_MAYMOVE);
    EXPECT(moved != MAP_FAILED && moved != memory && host_holds(moved, SIZE, 1));
    expect_new_pages(map_anonymous(memory, SIZE, READ_WRITE, MAP_FIXED), SIZE);
    expect_reached(moved, 2 * SIZE, 3);

    registration = registration_at(memory + PART);
    EXPECT(mremap(moved, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, memory) == memory);
    add_by_argument(memory, SIZE, 1);
    EXPECT(host_holds(memory, SIZE, 4));
    expect_registration_ended(memory + PART, registration);
}

static void maps_where_part_was(void) {
    map_and_use();
    char *target = map_anonymous(NULL, PART, READ_WRITE, 0);
    EXPECT(mremap(memory + PART, PART, PART, MREMAP_MAYMOVE | MREMAP_FIXED, target) == target);
    expect_new_pages(map_anonymous(memory + PART, PART, READ_WRITE, MAP_FIXED), PART);
    expect_ends_kept();
}

static void opens(void) {
    map_and_use();
    EXPECT(mprotect(memory + SIZE, PART, READ_WRITE) == 0);
    expect_reached(memory, SIZE + PART, 2);
    EXPECT(mprotect(memory + PART, PART, PROT_NONE) == 0);
    expect_reached(memory, PART, 2);
    EXPECT(!cpu_can_read(ADDRESS(memory + PART)));
    EXPECT(mprotect(memory + PART, PART, READ_WRITE) == 0);
    add_by_argument(memory, SIZE, 1);
    EXPECT(host_holds(memory, SIZE, 3));
}

/* The pages are a file's, so the first write replaces them by copies. */
static void becomes_writable(void) {
    map_and_use();
    char *mapped =
        mmap(NULL, SIZE, PROT_READ, MAP_PRIVATE, file_with("words.bin", memory, SIZE), 0);
    EXPECT(mapped != MAP_FAILED);
    expect_readable(mapped, SIZE);
    EXPECT(mprotect(mapped + PART, PART, READ_WRITE) == 0);
    expect_reached(mapped + PART, PART, 2);
    expect_readable(mapped, SIZE);

    EXPECT(mprotect(memory, SIZE, PROT_READ) == 0);
    expect_readable(memory, SIZE);
    EXPECT(mprotect(memory, SIZE, READ_WRITE) == 0);
    expect_reached(memory, SIZE, 3);
}

static void discards(void) {
    map_and_use();
    EXPECT(madvise(memory + PART, PART, MADV_DONTNEED) == 0);
    expect_new_pages(memory + PART, PART);
    EXPECT(madvise(memory + PART, PART, MADV_DONTNEED) == 0);
    expect_readable(memory, SIZE);
    expect_ends_kept();
}

static void keeps_errors(void) {
    map_and_use();
    EXPECT(munmap(memory + 1, PART) == -1 && errno == EINVAL);
    EXPECT(mremap(memory, PART, SIZE, 0) == MAP_FAILED && errno == ENOMEM);
    EXPECT(mprotect(memory + 1, PART, PROT_NONE) == -1 && errno == EINVAL);
    EXPECT(madvise(memory + 1, PART, MADV_DONTNEED) == -1 && errno == EINVAL);
    errno = EDOM;
    EXPECT(munmap(memory + PART, PART) == 0 && errno == EDOM);
    expect_ends_kept();
}

static void replace_middle(void *unused) {
    (void)unused;
    EXPECT(munmap(memory + PART, PART) == 0);
    map_anonymous(memory + PART, PART, READ_WRITE, MAP_FIXED);
}

static void unmaps_in_callback(void) {
    map_and_use();
    CHECK(cuLaunchHostFunc(own_stream(), replace_middle, NULL));
    CHECK(cuStreamSynchronize(own_stream()));
    expect_new_pages(memory + PART, PART);
    expect_ends_kept();
}

/* The kernel behind the callback was launched before the change, and uses a part that stays. */
static void unmaps_before_queued_kernel(void) {
    map_and_use();
    uint32_t *latch = close_latch(own_stream());
    CHECK(cuLaunchHostFunc(own_stream(), replace_middle, NULL));
    gpu_add(ADDRESS(memory), PART, 1, own_stream());
    open_latch(latch);
    CHECK(cuStreamSynchronize(own_stream()));
    EXPECT(host_holds(memory, PART, 2));
    expect_new_pages(memory + PART, PART);
}

static void unmaps_beside_flag(void) {
    map_and_use();
    CUstream spinning = spin_on((uint32_t *)memory);
    for (int round = 0; round < 5; round++) {
        registration = registration_at(memory + PART);
        replace_middle(NULL);
        usleep(2000);
        expect_new_pages(memory + PART, PART);
    }
    end_spin(spinning, (uint32_t *)memory);
}

static char *attach(void *address, int flags) {
    int id = shmget(IPC_PRIVATE, SIZE, 0600);
    char *start = shmat(id, address, flags);
    EXPECT(start != MAP_FAILED && shmctl(id, IPC_RMID, NULL) == 0);
    return start;
}

/* shmdt takes away every part that is left, also if the first has gone. */
static void detaches_parts(void) {
    for (size_t hole = 0; hole <= PART; hole += PART) {
        memory = attach(NULL, 0);
        expect_reached(memory, SIZE, 1);
        EXPECT(munmap(memory + hole, PART) == 0);
        expect_reached(memory + 2 * PART, PART, 2);
        EXPECT(shmdt(memory) == 0);
        EXPECT_EQUAL(registration_at(memory + 2 * PART), 0);
        device_block(SIZE);
    }
}

static void attaches_over(void) {
    map_and_use();
    attach(memory, SHM_REMAP);
    EXPECT_EQUAL(registration_at(memory), 0);
    expect_reached(memory, SIZE, 2);
}

static const struct scenario changes[] = {SCENARIO(unmaps_whole),
                                          SCENARIO(unmaps_part),
                                          SCENARIO(allocates_after_unmap),
                                          SCENARIO(frees_address),
                                          SCENARIO(maps_over),
                                          SCENARIO(maps_file_over),
                                          SCENARIO(grows),
                                          SCENARIO(shrinks),
                                          SCENARIO(moves),
                                          SCENARIO(maps_where_part_was),
                                          SCENARIO(opens),
                                          SCENARIO(becomes_writable),
                                          SCENARIO(discards),
                                          SCENARIO(detaches_parts),
                                          SCENARIO(attaches_over),
                                          SCENARIO(keeps_errors),
                                          SCENARIO(unmaps_in_callback),
                                          SCENARIO(unmaps_before_queued_kernel),
                                          SCENARIO(unmaps_beside_flag),
                                          {0}};

int main(int argc, char **argv) {
    for (const struct scenario *change = changes; argc > 1 && change->name; change++) {
        if (!strcmp(change->name, argv[1])) {
            beside_spinning_kernel(change->run);
            return 0;
        }
    }
    return run_scenario(changes, argc, argv);
}
