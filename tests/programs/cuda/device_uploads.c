/* device_uploads: sets up as cuFFT does, and says whether a small upload has landed when it
 * returns: first right after a table's, then after a kernel. */
#include "tests/programs/cuda/support.h"

enum { TABLE_SIZE = 4 * MIB };

static void upload_pointer(CUdeviceptr slot, CUdeviceptr table) {
    CHECK(cuMemcpyHtoD_v2(slot, &table, sizeof table));
    puts(cuStreamQuery(NULL) == CUDA_SUCCESS ? "landed" : "pending");
    CHECK(cuCtxSynchronize());
}

int main(void) {
    static char contents[TABLE_SIZE];
    start_gpu(0);
    CUdeviceptr table = device_block(TABLE_SIZE), slot = device_block(sizeof table);
    CHECK(cuMemcpyHtoD_v2(table, contents, TABLE_SIZE));
    upload_pointer(slot, table);
    gpu_add(table, TABLE_SIZE, 1, NULL);
    CHECK(cuCtxSynchronize());
    upload_pointer(slot, table);
}
