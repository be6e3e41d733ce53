/* Launches kernels of any name from any library, with one step for each argument:
 *   from LIBRARY    through LIBRARY (an outer one)    deep LIBRARY (as `from`, by RTLD_DEEPBIND)
 *   launch NAME     batched NAME (inside cublasGemmBatchedEx)    layout ATTRIBUTE VALUE
 *   overflow (makes the pager look at launches)    unload    capture    instantiate
 * These name blocks by the letters a to d, and no block by any other:
 *   with LETTERS (the kernel's first two arguments in the next three)
 *   run NAME    node NAME (in a graph of its own)    product CALL LETTERS NAME
 *   spread COUNT NAME (that many runs, each with a new pointer)    copies    cufile */
#include <dlfcn.h>

#include "tests/programs/compat/launcher.h"
#include "tests/programs/cuda/support.h"

#define FROM(handle, name) ((__typeof__(name) *)dlsym(handle, #name))

static void *library, *outer;
static CUlibrary code;
static CUdeviceptr blocks;
static char **next;

static void *open_library(int flags) {
    void *handle = dlopen(*next++, RTLD_NOW | flags);
    EXPECT(handle);
    return handle;
}

/* A CUkernel, so that a graph's node has another handle. */
static void *new_kernel(void) {
    char *text;
    CUkernel handle;
    EXPECT(asprintf(&text, ".version .entry %s(", *next) > 0);
    CHECK(cuLibraryLoadData(&code, text, NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cuLibraryGetKernel(&handle, code, *next++));
    free(text);
    return handle;
}

static void launch_next(void) {
    void *function = new_kernel();
    __typeof__(launcher_launch) *inner = FROM(library, launcher_launch);
    __typeof__(launcher_call) *call = outer ? FROM(outer, launcher_call) : NULL;
    EXPECT(!dlsym(library, "no such symbol"));
    CHECK(call ? call(inner, function) : inner(function));
    EXPECT(dlerror());
}

static void launch_batched(void) {
    EXPECT_EQUAL(FROM(library, cublasGemmBatchedEx)(new_kernel(), 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10,
                                                    11, 12, 13, 14, 15, 16, 17, 18),
                 BATCHED_STATUS);
}

static void set_layout(void) {
    int attribute = (int)strtol(*next++, NULL, 10), value = (int)strtol(*next++, NULL, 10);
    CHECK(FROM(library, cublasLtMatrixLayoutSetAttribute)(NULL, attribute, &value, sizeof value));
}

static void instantiate(void) {
    CUgraph graph;
    CUgraphExec executable;
    CHECK(cuStreamEndCapture(CU_STREAM_PER_THREAD, &graph));
    CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
}

static CUdeviceptr words[3];
static void *arguments[] = {&words[0], &words[1], &words[2]};

static CUdeviceptr block_named(char letter, CUdeviceptr otherwise) {
    return letter >= 'a' && letter <= 'd' ? blocks + (CUdeviceptr)(letter - 'a') * 4096 : otherwise;
}

static void set_words(void) {
    const char *letters = *next++;
    words[0] = block_named(letters[0], 0);
    words[1] = block_named(letters[1], 0);
}

static void run_next(long count) {
    struct mock_launch launch = {new_kernel(), arguments, CU_STREAM_PER_THREAD};
    __typeof__(launcher_run) *run = FROM(library, launcher_run);
    for (long i = 0; i < count; i++) {
        words[0] += i > 0;
        CHECK(run(&launch));
    }
}

/* The letters are the call's arguments, from its second on. */
static void call_product(void) {
    int (*call)(struct mock_launch *, ...) = dlsym(library, *next++);
    const char *letters = *next++;
    CUdeviceptr w[LAST_PRODUCT_ARGUMENT + 1];
    for (size_t i = 1; i <= LAST_PRODUCT_ARGUMENT; i++)
        w[i] = i <= strlen(letters) ? block_named(letters[i - 1], i) : i;
    CHECK(call(&(struct mock_launch){new_kernel(), arguments, CU_STREAM_PER_THREAD}, w[1], w[2],
               w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12], w[13], w[14], w[15],
               w[16], w[17], w[18], w[19], w[20], w[21], w[22]));
}

static void add_node(void) {
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec executable;
    CUDA_KERNEL_NODE_PARAMS kernel = {NULL,         1,   1, 1, 1, 1, 1, 0, arguments, NULL,
                                      new_kernel(), NULL};
    CHECK(cuGraphCreate(&graph, 0));
    CHECK(cuGraphAddKernelNode_v2(&node, graph, NULL, 0, &kernel));
    CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
}

static void make_copies(void) {
    CUdeviceptr to = block_named('a', 0), from = block_named('b', 0);
    static char host[8];
    CHECK(cuMemcpyDtoD_v2(to, from, sizeof host));
    CHECK(cuMemcpyHtoD_v2(to, host, sizeof host));
    CHECK(cuMemcpyDtoH_v2(host, from, sizeof host));
    CHECK(cuMemcpy2D_v2(&(CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                         .srcDevice = from,
                                         .srcPitch = 8,
                                         .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                         .dstDevice = to,
                                         .dstPitch = 8,
                                         .WidthInBytes = 8,
                                         .Height = 2}));
}

static void read_file(void) {
    long (*call)(long, long, long, long, long) = dlsym(library, "cuFileRead");
    EXPECT_EQUAL(call(1, 2, 4, 8, 16), 31);
}

static void take_step_with_blocks(const char *step) {
    if (!strcmp(step, "with"))
        set_words();
    else if (!strcmp(step, "run"))
        run_next(1);
    else if (!strcmp(step, "spread"))
        run_next(strtol(*next++, NULL, 10));
    else if (!strcmp(step, "product"))
        call_product();
    else if (!strcmp(step, "node"))
        add_node();
    else if (!strcmp(step, "copies"))
        make_copies();
    else if (!strcmp(step, "cufile"))
        read_file();
    else
        EXPECT(!"a step of this name");
}

static void take_step(const char *step) {
    if (!strcmp(step, "from") || !strcmp(step, "deep"))
        library = open_library(*step == 'd' ? RTLD_DEEPBIND : 0);
    else if (!strcmp(step, "through"))
        outer = open_library(0);
    else if (!strcmp(step, "launch"))
        launch_next();
    else if (!strcmp(step, "batched"))
        launch_batched();
    else if (!strcmp(step, "layout"))
        set_layout();
    else if (!strcmp(step, "overflow"))
        device_block(32 * MIB);
    else if (!strcmp(step, "unload"))
        CHECK(cuCtxSynchronize() ?: cuLibraryUnload(code));
    else if (!strcmp(step, "capture"))
        CHECK(cuStreamBeginCapture_v2(CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_RELAXED));
    else if (!strcmp(step, "instantiate"))
        instantiate();
    else
        take_step_with_blocks(step);
}

int main(int argc, char **argv) {
    (void)argc;
    start_gpu(0);
    blocks = device_block(2 * MIB);
    for (next = argv + 1; *next;)
        take_step(*next++);
    CHECK(cuCtxSynchronize());
}
