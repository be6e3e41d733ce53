/* This process exports blocks by IPC handles, and another opens them. SIZE is the second argument.
 */
#include <dirent.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "tests/programs/cuda/sharing_kit.h"

static size_t size = 4 * MIB;

static CUdeviceptr open_in(struct other other, CUipcMemHandle handle) {
    struct errand opened = ASK(other, OPEN, .handle = handle);
    EXPECT_EQUAL(opened.result, CUDA_SUCCESS);
    return opened.address;
}

/* Both write it, before and after both have paged. */
static void share_and_free(CUdeviceptr block, uint32_t seed) {
    CUipcMemHandle handle = handle_of(block);
    struct other other = start_other("obey", NULL);
    CUdeviceptr theirs = open_in(other, handle);
    expect_shared(other, theirs, block, size, seed);
    page_others();
    ASK(other, PAGE);
    gpu_add(block, size, 1, NULL);
    expect_shared(other, theirs, block, size, seed + 2);
    ASK(other, CLOSE, theirs);
    finish_other(other);
    EXPECT(gpu_holds(block, size, seed + 3));
    CHECK(cuMemFree_v2(block));
}

static void plain(void) {
    share_and_free(filled_block(size, 5), 5);
}

static void evicted(void) {
    struct crowd crowd;
    CUdeviceptr block = filled_block(size, 5);
    crowd_gather(&crowd, 12, NULL);
    crowd_sweep(&crowd, 3, NULL);
    share_and_free(block, 5);
    crowd_check_and_free(&crowd);
}

/* The loop stops in mid-round, while the pager is fetching for the launches that would follow. */
static void amid_moves(void) {
    for (size_t stop = 0; stop < 24; stop++) {
        struct crowd crowd;
        CUdeviceptr block = filled_block(size, 5);
        crowd_gather(&crowd, 12, NULL);
        for (size_t step = 0; step < 3 * crowd.count + stop; step++)
            gpu_add(crowd.blocks[step % crowd.count], GRANULE, 0, NULL);
        handle_of(block);
        EXPECT(gpu_holds(block, size, 5));
        CHECK(cuMemFree_v2(block));
        crowd_check_and_free(&crowd);
    }
}

static struct crowd busy;

static void *sweep_or_export(void *index) {
    start_gpu(0);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    meet_other_threads();
    if (index)
        crowd_sweep(&busy, 20, stream);
    for (size_t i = 0; !index && i < busy.count; i += 3)
        handle_of(busy.blocks[i]);
    return NULL;
}

/* Another thread's kernels use the blocks meanwhile, and keep them moving. */
static void beside_kernels(void) {
    crowd_gather(&busy, 16, NULL);
    CHECK(cuCtxSynchronize());
    on_threads(2, sweep_or_export);
    crowd_check_and_free(&busy);
}

static void written_by_cpu(void) {
    CUdeviceptr block = device_block(size);
    host_fill((void *)block, size, 5);
    share_and_free(block, 5);
}

static void add_on_cpu(CUdeviceptr block) {
    for (size_t i = 0; i < WORDS(size); i++)
        ((uint32_t *)block)[i]++;
}

/* Enough rounds to settle, and too few for the trial that may undo it. */
static void settled(void) {
    CUdeviceptr block = filled_block(size, 5);
    for (int round = 0; round < 11; round++) {
        add_on_cpu(block);
        gpu_add(block, size, 1, NULL);
    }
    share_and_free(block, 27);
}

static void touched_afterwards(void) {
    CUdeviceptr block = filled_block(size, 5);
    handle_of(block);
    add_on_cpu(block);
}

static void with_peer(void) {
    CUcontext own = current_context(), peer = start_gpu(1);
    CUdeviceptr block;
    CHECK(cuCtxSetCurrent(own));
    block = device_block(size);
    CHECK(cuCtxSetCurrent(peer));
    CHECK(cuCtxEnablePeerAccess(own, 0));
    gpu_fill(block, size, 4, NULL);
    handle_of(block);
    gpu_add(block, size, 1, NULL);
    CHECK(cuCtxSynchronize());
    CHECK(cuCtxSetCurrent(own));
    share_and_free(block, 5);
}

static void peer_afterwards(void) {
    CUcontext own = current_context();
    CUdeviceptr block = filled_block(size, 4);
    handle_of(block);
    start_gpu(1);
    CHECK(cuCtxEnablePeerAccess(own, 0));
    gpu_add(block, size, 1, NULL);
    EXPECT(gpu_holds(block, size, 5));
    CHECK(cuMemFree_v2(block));
}

/* `before` runs ahead of the peer's kernels, and `beside` while they are queued. */
static void export_beside_peer(void (*before)(void), void (*beside)(void)) {
    CUcontext own = current_context();
    CUdeviceptr block = filled_block(size, 5);
    CHECK(cuCtxSynchronize());
    CUcontext peer = start_gpu(1);
    CHECK(cuCtxEnablePeerAccess(own, 0));
    CUdeviceptr cell = device_block(SAMPLE), idle = device_block(SAMPLE);
    CHECK(cuMemcpyHtoD_v2(cell, &block, sizeof block));
    CHECK(cuCtxSetCurrent(own));
    before();
    CHECK(cuCtxSetCurrent(peer));
    CHECK(LAUNCH("slow_add", NULL, &idle, &(uint64_t){1}, &(uint32_t){1}, &(uint32_t){500}));
    CHECK(LAUNCH("add_indirect", NULL, &cell, &(uint64_t){WORDS(size)}, &(uint32_t){1}));
    CHECK(cuCtxSetCurrent(own));
    beside();
    handle_of(block);
    CHECK(cuCtxSetCurrent(peer));
    EXPECT_EQUAL(cuStreamQuery(NULL), CUDA_SUCCESS);
    CHECK(cuCtxSetCurrent(own));
    EXPECT(gpu_holds(block, size, 6));
}

static void do_nothing(void) {
}

/* Each of these two leaves the owner's GPU idle, and its gate shut. */
static void export_another(void) {
    handle_of(device_block(size));
}

static void ask_for_too_much(void) {
    EXPECT_EQUAL(cuMemAlloc_v2(&(CUdeviceptr){0}, 1024 * MIB), CUDA_ERROR_OUT_OF_MEMORY);
}

static void peer_at_work(void) {
    export_beside_peer(export_another, do_nothing);
}

static void peer_at_work_in_pause(void) {
    export_beside_peer(do_nothing, ask_for_too_much);
}

static void same_handle(void) {
    CUdeviceptr block = device_block(size), address;
    CUipcMemHandle handles[] = {handle_of(block), handle_of(block), handle_of(block + size - 1)};
    EXPECT(!memcmp(handles, handles + 1, 2 * sizeof *handles));
    EXPECT_EQUAL(try_open(handles[0], &address), CUDA_ERROR_INVALID_CONTEXT);
    EXPECT_EQUAL(cuIpcGetMemHandle(NULL, block), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQUAL(cuIpcCloseMemHandle(block), CUDA_ERROR_INVALID_VALUE);
    CHECK(cuMemFree_v2(block));
    EXPECT_EQUAL(cuIpcGetMemHandle(handles, block), CUDA_ERROR_INVALID_VALUE);
}

static void small_blocks(void) {
    enum { COUNT = 3, BYTES = 3000 };
    struct other other = start_other("obey", NULL);
    CUdeviceptr ours[COUNT], theirs[COUNT];
    for (uint32_t i = 0; i < COUNT; i++)
        ours[i] = filled_block(BYTES, i << 16);
    EXPECT(ours[COUNT - 1] - ours[0] < GRANULE);
    CUipcMemHandle first = handle_of(ours[0]);
    for (uint32_t i = 0; i < COUNT; i++) {
        theirs[i] = open_in(other, handle_of(ours[i] + 100));
        expect_shared(other, theirs[i], ours[i], BYTES, i << 16);
    }
    ASK(other, CLOSE, theirs[0]);
    CHECK(cuMemFree_v2(ours[0]));
    CUdeviceptr later = filled_block(BYTES, 9);
    puts(later / GRANULE == ours[1] / GRANULE ? "beside" : "apart");
    EXPECT(open_in(other, handle_of(later)));
    EXPECT_EQUAL(ASK(other, OPEN, .handle = first).result, CUDA_ERROR_INVALID_HANDLE);
    expect_shared(other, theirs[1], ours[1], BYTES, (1 << 16) + 1);
    finish_other(other);
}

static void touched_neighbour(void) {
    CUipcMemHandle handle;
    CUdeviceptr block = device_block(3000), neighbour = device_block(3000);
    host_fill((void *)neighbour, 3000, 1);
    printf("%d\n", cuIpcGetMemHandle(&handle, block));
    EXPECT(host_holds((void *)neighbour, 3000, 1));
    CHECK(cuMemFree_v2(neighbour));
    printf("%d\n", cuIpcGetMemHandle(&handle, block));
}

/* The memory outlives the block, and no new block gets it. */
static void expect_ended_by(void (*end)(CUdeviceptr)) {
    struct other other = start_other("obey", NULL);
    CUdeviceptr block = filled_block(size, 5);
    CUipcMemHandle handle = handle_of(block);
    CUdeviceptr theirs = open_in(other, handle);
    end(block);
    CUdeviceptr later = filled_block(size, 9);
    EXPECT(memcmp(&handle, (CUipcMemHandle[]){handle_of(later)}, sizeof handle));
    EXPECT(ASK(other, HOLDS, theirs, size, 5).result);
    ASK(other, ADD, theirs, size, 1);
    ASK(other, CLOSE, theirs);
    EXPECT_EQUAL(ASK(other, OPEN, .handle = handle).result, CUDA_ERROR_INVALID_HANDLE);
    EXPECT(gpu_holds(later, size, 9));
    finish_other(other);
    CHECK(cuMemFree_v2(later));
}

static void free_plainly(CUdeviceptr block) {
    CHECK(cuMemFree_v2(block));
}

static void free_on_stream(CUdeviceptr block) {
    CHECK(cuMemFreeAsync(block, NULL));
    CHECK(cuCtxSynchronize());
}

static void reset_device(CUdeviceptr block) {
    (void)block;
    CHECK(cuDevicePrimaryCtxReset_v2(0));
    forget_kernels();
    start_gpu(0);
}

static void ended(void) {
    expect_ended_by(free_plainly);
    expect_ended_by(free_on_stream);
    expect_ended_by(reset_device);
}

static void importer_killed(void) {
    CUdeviceptr block = filled_block(size, 5);
    struct other other = start_other("obey", NULL);
    expect_shared(other, open_in(other, handle_of(block)), block, size, 5);
    signal_other(other, SIGKILL);
    other = start_other("obey", NULL);
    open_in(other, handle_of(block));
    signal_other(other, SIGSTOP);
    share_and_free(block, 6);
    signal_other(other, SIGKILL);
}

static void opened_with(const char *setting) {
    struct other other = start_other("obey", setting);
    printf("%d\n", ASK(other, OPEN, .handle = handle_of(filled_block(size, 5))).result);
    finish_other(other);
}

static void without_shim(void) {
    opened_with("LD_PRELOAD=");
}

static void with_native_placement(void) {
    opened_with("MMSHIM_PLACEMENT=native");
}

static struct other latecomer;
static CUipcMemHandle last_handle;

static void open_late(void) {
    printf("%d\n", ASK(latecomer, OPEN, .handle = last_handle).result);
    finish_other(latecomer);
}

/* This handler runs after the shim's, and before the driver's. */
static void opened_at_exit(void) {
    latecomer = start_other("obey", NULL);
    atexit(open_late);
    last_handle = handle_of(device_block(size));
}

static int count_descriptors(void) {
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    EXPECT(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

/* The simulated driver keeps one for each frame. The last answer's may not be closed yet. */
static void descriptors(void) {
    enum { COUNT = 24 };
    struct other other = start_other("obey", NULL);
    handle_of(device_block(size));
    int before = count_descriptors();
    for (int i = 0; i < COUNT; i++)
        open_in(other, handle_of(device_block(size)));
    EXPECT(count_descriptors() - before <= COUNT + 1);
    finish_other(other);
}

static void out_of_descriptors(void) {
    struct rlimit limit;
    struct other other = start_other("obey", NULL);
    CUdeviceptr block = filled_block(size, 5);
    CUipcMemHandle handle;
    EXPECT(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    for (int round = 0; round < 2; round++) {
        EXPECT(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}) == 0);
        printf("%d\n", round == 0 ? (int)cuIpcGetMemHandle(&handle, block)
                                  : ASK(other, OPEN, .handle = handle).result);
        EXPECT(setrlimit(RLIMIT_NOFILE, &limit) == 0);
        handle = handle_of(block);
    }
    expect_shared(other, open_in(other, handle), block, size, 5);
    finish_other(other);
}

/* Prints the export's result. The block is none the worse, for the CPU too. */
static void expect_unharmed(CUdeviceptr block, CUresult status) {
    printf("%d\n", status);
    gpu_add(block, size, 1, NULL);
    EXPECT(gpu_holds(block, size, 6) && host_holds((void *)block, size, 6));
}

static CUresult try_export(CUdeviceptr block) {
    return cuIpcGetMemHandle(&(CUipcMemHandle){{0}}, block);
}

static void refused(void) {
    CUdeviceptr block = filled_block(size, 5);
    expect_unharmed(block, try_export(block));
}

static void locked(void) {
    CUdeviceptr block = filled_block(size, 5);
    EXPECT(mprotect((void *)block, GRANULE, PROT_READ | PROT_WRITE) == 0);
    expect_unharmed(block, try_export(block));
}

static void endless_kernel(void) {
    CUdeviceptr block = filled_block(size, 5);
    uint32_t *latch = close_latch(NULL);
    CUresult status = try_export(block);
    open_latch(latch);
    expect_unharmed(block, status);
    share_and_free(block, 6);
}

static void in_capture(void) {
    CUdeviceptr block = filled_block(size, 4);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CHECK(cuCtxSynchronize());
    CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    gpu_add(block, size, 1, stream);
    printf("%d\n", try_export(block));
    CUgraphExec graph = end_capture(stream);
    handle_of(block);
    CHECK(cuGraphLaunch(graph, stream));
    share_and_free(block, 5);
}

static void with_other_rights(void) {
    CUdeviceptr block = filled_block(size, 5);
    int is_capable = 0;
    CHECK(cuCtxSynchronize());
    grant(block, size, 0, CU_MEM_ACCESS_FLAGS_PROT_READ);
    printf("%d\n", try_export(block));
    CHECK(
        cuPointerGetAttribute(&is_capable, CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, block));
    EXPECT(!is_capable && gpu_holds(block, size, 5));
}

/* For the failure of each call in turn: whatever is refused, no byte is lost. */
static void alone(void) {
    CUdeviceptr block = device_block(size);
    int ends[2];
    /* An early failure makes the block native. */
    if (pipe(ends) != 0 || write(ends[1], (void *)block, 1) != 1)
        return;
    host_fill((void *)block, size, 5);
    CUresult status = try_export(block);
    printf("%d\n", status);
    if (status != CUDA_SUCCESS)
        EXPECT(host_holds((void *)block, size, 5));
    gpu_add(block, SAMPLE, 0, NULL);
    EXPECT(gpu_holds(block, size, 5));
    CHECK(cuMemFree_v2(block));
}

int main(int argc, char **argv) {
    static const struct scenario scenarios[] = {SCENARIO(obey),
                                                SCENARIO(plain),
                                                SCENARIO(evicted),
                                                SCENARIO(amid_moves),
                                                SCENARIO(beside_kernels),
                                                SCENARIO(written_by_cpu),
                                                SCENARIO(settled),
                                                SCENARIO(touched_afterwards),
                                                SCENARIO(with_peer),
                                                SCENARIO(peer_afterwards),
                                                SCENARIO(peer_at_work),
                                                SCENARIO(peer_at_work_in_pause),
                                                SCENARIO(same_handle),
                                                SCENARIO(small_blocks),
                                                SCENARIO(touched_neighbour),
                                                SCENARIO(ended),
                                                SCENARIO(importer_killed),
                                                SCENARIO(without_shim),
                                                SCENARIO(with_native_placement),
                                                SCENARIO(opened_at_exit),
                                                SCENARIO(descriptors),
                                                SCENARIO(out_of_descriptors),
                                                SCENARIO(refused),
                                                SCENARIO(locked),
                                                SCENARIO(endless_kernel),
                                                SCENARIO(in_capture),
                                                SCENARIO(with_other_rights),
                                                SCENARIO(alone),
                                                {0}};
    size = argc > 2 ? parse_size(argv[2]) : size;
    start_gpu(0);
    int status = run_scenario(scenarios, argc, argv);
    empty_cache();
    return status;
}
