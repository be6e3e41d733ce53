/* Prints the driver's answers: sim_ask platform | allocations | lookup NAME VERSION FLAGS */
#include <dlfcn.h>

#include "tests/programs/cuda/support.h"

/* For each GPU: managed, concurrent managed, pageable access and host page tables, as 0 or 1. */
static void print_platform(void) {
    static const int attributes[] = {83, 89, 88, 100};
    int count = 0, value;
    if (cuInit(0) == CUDA_SUCCESS)
        CHECK(cuDeviceGetCount(&count));
    for (int device = 0; device < count; device++) {
        for (int i = 0; i < 4; i++) {
            CHECK(cuDeviceGetAttribute(&value, attributes[i], device));
            printf("%d", value);
        }
        putchar(device + 1 < count ? ' ' : '\n');
    }
}

static void print_allocations(void) {
    CUdeviceptr block;
    start_gpu(0);
    for (int i = 0; i < 3; i++)
        printf("%d ", cuMemAlloc_v2(&block, 1));
    printf("%d\n", alloc_managed(&block, 1));
}

static void print_lookup(const char *name, int version, cuuint64_t flags) {
    void *function = NULL;
    Dl_info info = {0};
    CUresult status = cuGetProcAddress(name, &function, version, flags);
    dladdr(function, &info);
    printf("%d %s\n", status, !function ? "null" : info.dli_sname ?: "unexported");
}

int main(int argc, char **argv) {
    if (argc == 2 && !strcmp(argv[1], "platform"))
        print_platform();
    else if (argc == 2 && !strcmp(argv[1], "allocations"))
        print_allocations();
    else if (argc == 5 && !strcmp(argv[1], "lookup"))
        print_lookup(argv[2], (int)strtol(argv[3], NULL, 10), strtoul(argv[4], NULL, 10));
    else
        return 2;
    return 0;
}
