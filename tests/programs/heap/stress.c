/* stress SEED OPERATIONS: threads pass blocks to each other through a table, and check every word
 * of each that they take. For a threshold of 4K. Prints how often each operation ran. */
#include <stdatomic.h>

#include "tests/programs/heap/kit.h"

enum { THREADS = 16, SLOTS = 1024, THRESHOLD = 4096, LARGEST = 5 * THRESHOLD, FORK_ONE_IN = 5000 };

struct item {
    void *heap;
    CUdeviceptr device;
    size_t size;
    uint32_t seed;
};

static struct slot {
    pthread_mutex_t lock;
    struct item item;
} slots[SLOTS];

struct worker {
    pthread_t thread;
    uint64_t random;
    CUstream stream;
    CUdeviceptr scratch;
    struct item item;
};

#define OPERATIONS(X) X(allocate) X(resize) X(release) X(kernel) X(copy) X(device) X(fork)
#define CONSTANT(name) DID_##name,
enum { OPERATIONS(CONSTANT) KINDS };

static atomic_size_t done[KINDS];
static size_t operations_each;
static CUcontext context;

static uint32_t below(struct worker *worker, size_t bound) {
    worker->random = worker->random * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((worker->random >> 33) % bound);
}

static size_t any_size(struct worker *worker) {
    return 4 + 4 * below(worker, (below(worker, 3) ? LARGEST : THRESHOLD) / 4);
}

static void check_and_release(struct worker *worker, struct item *item) {
    if (item->device) {
        uint32_t words[LARGEST / 4];
        CHECK(cuMemcpyDtoHAsync_v2(words, item->device, item->size, worker->stream));
        CHECK(cuStreamSynchronize(worker->stream));
        EXPECT(host_holds(words, item->size, item->seed));
        CHECK(cuMemFree_v2(item->device));
    } else {
        EXPECT(host_holds(item->heap, item->size, item->seed));
        free(item->heap);
    }
    *item = (struct item){0};
}

static int allocate(struct worker *worker, struct item *item) {
    *item = (struct item){.size = any_size(worker), .seed = below(worker, UINT32_MAX)};
    uint32_t form = below(worker, 32);
    if (form == 0) {
        item->device = device_block(item->size);
        gpu_fill(item->device, item->size, item->seed, worker->stream);
        CHECK(cuStreamSynchronize(worker->stream));
        return DID_device;
    }
    if (form < 8) {
        char *bytes = item->heap = calloc(item->size, 1);
        EXPECT(bytes && !bytes[0] && memcmp(bytes, bytes + 1, item->size - 1) == 0);
    } else if (form < 12) {
        size_t alignment = (size_t)8 << below(worker, 12);
        EXPECT(!posix_memalign(&item->heap, alignment, item->size));
        EXPECT(ADDRESS(item->heap) % alignment == 0);
    } else {
        EXPECT(item->heap = malloc(item->size));
    }
    EXPECT(malloc_usable_size(item->heap) >= item->size);
    host_fill(item->heap, item->size, item->seed);
    return DID_allocate;
}

static void resize(struct item *item, size_t size) {
    EXPECT(item->heap = realloc(item->heap, size));
    EXPECT(host_holds(item->heap, size < item->size ? size : item->size, item->seed));
    host_fill(item->heap, item->size = size, ++item->seed);
}

static void copy_both_ways(struct worker *worker, const struct item *item) {
    CHECK(cuMemcpyHtoDAsync_v2(worker->scratch, item->heap, item->size, worker->stream));
    memset(item->heap, 0, item->size);
    CHECK(cuMemcpyDtoHAsync_v2(item->heap, worker->scratch, item->size, worker->stream));
    EXPECT(host_holds(item->heap, item->size, item->seed));
}

extern void AnnotateIgnoreReadsBegin(const char *file, int line) __attribute__((weak));
extern void AnnotateIgnoreReadsEnd(const char *file, int line) __attribute__((weak));

/* A child's copy of the heap is taken while other threads write to it, as the kernel's is. A
 * suppression by name would not do: ThreadSanitizer forgets the stacks of old accesses. */
static pid_t fork_unwatched(void) {
    if (!AnnotateIgnoreReadsBegin)
        return fork();
    AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
    pid_t child = fork();
    AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
    return child;
}

static void fork_and_check(struct item *item) {
    pid_t child = fork_unwatched();
    if (child == 0) {
        alarm(60);
        EXPECT(host_holds(item->heap, item->size, item->seed));
        host_fill(item->heap, item->size, ++item->seed);
        /* A sanitizer's allocator may have been locked by another thread. */
#ifndef SANITIZED
        resize(item, 2 * LARGEST);
        free(item->heap);
#endif
        _exit(0);
    }
    expect_success_of(child);
}

static int operate(struct worker *worker, struct item *item) {
    if (item->size == 0)
        return allocate(worker, item);
    if (item->heap && below(worker, FORK_ONE_IN) == 0) {
        fork_and_check(item);
        return DID_fork;
    }
    uint32_t choice = item->heap ? below(worker, 100) : 99;
    if (choice < 3 && item->size >= THRESHOLD) {
        gpu_add(ADDRESS(item->heap), item->size, 1, worker->stream);
        CHECK(cuStreamSynchronize(worker->stream));
        item->seed++;
        return DID_kernel;
    }
    if (choice < 5) {
        copy_both_ways(worker, item);
        return DID_copy;
    }
    if (choice < 30) {
        resize(item, any_size(worker));
        return DID_resize;
    }
    check_and_release(worker, item);
    return DID_release;
}

static void *work(void *pointer) {
    struct worker *worker = pointer;
    CHECK(cuCtxSetCurrent(context));
    for (size_t i = 0; i < operations_each; i++) {
        struct slot *slot = &slots[below(worker, SLOTS)];
        pthread_mutex_lock(&slot->lock);
        struct item taken = slot->item;
        slot->item = worker->item;
        pthread_mutex_unlock(&slot->lock);
        worker->item = taken;
        /* Relaxed, or it would order the threads and hide their races. */
        atomic_fetch_add_explicit(&done[operate(worker, &worker->item)], 1, memory_order_relaxed);
    }
    check_and_release(worker, &worker->item);
    return NULL;
}

int main(int argc, char **argv) {
    static struct worker workers[THREADS];
    EXPECT(argc == 3);
    operations_each = strtoul(argv[2], NULL, 10) / THREADS;
    context = start_gpu(0);
    for (int i = 0; i < SLOTS; i++)
        pthread_mutex_init(&slots[i].lock, NULL);
    for (uint64_t i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){.random = strtoul(argv[1], NULL, 10) * THREADS + i,
                                     .stream = new_stream(CU_STREAM_NON_BLOCKING),
                                     .scratch = device_block(LARGEST)};
        EXPECT(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
        CHECK(cuMemFree_v2(workers[i].scratch));
    }
    for (int i = 0; i < SLOTS; i++)
        check_and_release(&workers[0], &slots[i].item);
#define PRINT(name) printf("%s=%zu ", #name, (size_t)done[DID_##name]);
    OPERATIONS(PRINT)
    puts("right");
    return 0;
}
