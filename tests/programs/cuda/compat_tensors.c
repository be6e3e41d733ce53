/* Tells of tensors as PyTorch and ggml do. The addresses are of no block: only the telling counts.
 */
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/compat/ggml.h"
#include "tests/programs/compat/torch.h"
#include "tests/programs/cuda/support.h"

static void two_devices(void) {
    torch_allocated(0, 0x1000, 0x200);
    torch_allocated(1, 0x5000, 0x400);
    torch_freed(0, 0x1000, 0x200);
    EXPECT_EQUAL(torch_reported(), 0x1601 + 0x5c02 + 0xe01);
}

static void others(void) {
    torch_report((void *)0x10, 1, 2, 3, (struct torch_device){TORCH_CPU, -1});
    torch_report((void *)0x20, 4, 4, 4, (struct torch_device){TORCH_CUDA, 0});
    EXPECT_EQUAL(torch_reported(), 0x15 + 0x2d);
    torch_allocated(100, 0x9000, 0x200);
    torch_allocated(0, 0x1000, 0x200);
}

static void missed(void) {
    torch_allocated(0, 0x1000, 0x200);
    torch_skip_notice(0, 0x200);
    torch_freed(0, 0x1000, 0x200);
    torch_skip_notice(0, -0x200);
    torch_allocated(0, 0x1000, 0x200);
    torch_allocated(1, 0x5000, 0x200);
}

static void custom_pool(void) {
    EXPECT_EQUAL(torch_allocate_segment(NULL, 0x1000), 0x1000);
    torch_allocated(0, 0x1000, 0x200);
}

static void captured(void) {
    CUgraph graph;
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    torch_allocated(0, 0x1000, 0x200);
    CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    torch_allocated(0, 0x3ffe00, 0x200400);
    torch_freed(0, 0x1000, 0x200);
    CHECK(cuStreamEndCapture(stream, &graph));
    torch_freed(0, 0x3ffe00, 0x200400);
}

static void forked(void) {
    int status;
    torch_allocated(0, 0x1000, 0x200);
    if (fork() == 0) {
        torch_freed(0, 0x1000, 0x200);
        _exit(torch_reported() != 0x1601 + 0xe01);
    }
    EXPECT(wait(&status) > 0 && status == 0);
}

static void placed(void) {
    struct ggml_tensor tensor = {.size = 0x300}, empty = {0};
    CHECK(ggml_backend_tensor_alloc(&(size_t){0x20}, &tensor, (void *)0x1000));
    CHECK(ggml_backend_tensor_alloc(&(size_t){0}, &empty, (void *)0x2000));
    EXPECT(tensor.data == (void *)0x1000 && empty.data == (void *)0x2000);
}

int main(int argc, char **argv) {
    static const struct scenario scenarios[] = {
        SCENARIO(two_devices), SCENARIO(others), SCENARIO(missed), SCENARIO(custom_pool),
        SCENARIO(captured),    SCENARIO(forked), SCENARIO(placed), {0}};
    start_gpu(0);
    device_block(2 * MIB);
    return run_scenario(scenarios, argc, argv);
}
