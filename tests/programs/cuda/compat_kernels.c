/* Launches kernels of any name from any library, with one step for each argument:
 *   from LIBRARY    through LIBRARY (an outer one)    deep LIBRARY (as `from`, by RTLD_DEEPBIND)
 *   launch NAME     batched NAME (inside cublasGemmBatchedEx)    layout ATTRIBUTE VALUE
 *   overflow (makes the pager look at launches)    unload    capture    instantiate */
#include <dlfcn.h>

#include "tests/programs/compat/launcher.h"
#include "tests/programs/cuda/support.h"

#define FROM(handle, name) ((__typeof__(name) *)dlsym(handle, #name))

static void *library, *outer;
static CUlibrary code;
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
        EXPECT(!"a step of this name");
}

int main(int argc, char **argv) {
    (void)argc;
    start_gpu(0);
    device_block(2 * MIB);
    for (next = argv + 1; *next;)
        take_step(*next++);
    CHECK(cuCtxSynchronize());
}
