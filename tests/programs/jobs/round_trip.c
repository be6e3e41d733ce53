/* Sends a heap block through a kernel on a device block, and prints what kind of memory each was.
 * With an argument it then holds the device block for that many seconds, to be killed. */
#include "driver.h"

#include <string.h>
#include <unistd.h>

#define KERNEL_TEXT ".version 6.0\n.entry add_each()"

/* The simulated driver finds a kernel by its entry's name alone. */
static void add_one_to_each_byte(uint64_t device) {
    void *module = NULL;
    void *kernel = NULL;
    uint64_t words = BLOCK_BYTES / sizeof(uint32_t);
    uint32_t amount = 0x01010101;
    void *arguments[] = {&device, &words, &amount};
    require(!DRIVER(cuModuleLoadData, void **, const char *)(&module, KERNEL_TEXT), "a module");
    require(
        !DRIVER(cuModuleGetFunction, void **, void *, const char *)(&kernel, module, "add_each"),
        "a kernel");
    require(!DRIVER(cuLaunchKernel, void *, int, int, int, int, int, int, int, void *, void **,
                    void **)(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL),
            "a launch");
}

int main(int argc, char **argv) {
    start_driver();
    uint64_t device = 0;
    require(DRIVER(cuMemAlloc_v2, uint64_t *, size_t)(&device, BLOCK_BYTES) == 0, "cuMemAlloc");
    unsigned char *heap = malloc(BLOCK_BYTES);
    require(heap != NULL, "malloc");
    for (size_t i = 0; i < BLOCK_BYTES; i++)
        heap[i] = (unsigned char)(i % 251);

    require(!DRIVER(cuMemcpyHtoD_v2, uint64_t, void *, size_t)(device, heap, BLOCK_BYTES), "in");
    add_one_to_each_byte(device);
    require(!DRIVER(cuMemcpyDtoH_v2, void *, uint64_t, size_t)(heap, device, BLOCK_BYTES), "out");
    printf("device %s, heap %s\n", kind_of(device), kind_of((uintptr_t)heap));
    fflush(stdout);

    /* Shrinking hands the block from the shim to the allocator behind it. */
    for (size_t size = BLOCK_BYTES; size >= 1024; size /= 64) {
        heap = realloc(heap, size);
        require(heap != NULL, "realloc");
        for (size_t i = 0; i < size; i++)
            require(heap[i] == i % 251 + 1, "contents");
    }
    free(heap);

    if (argc > 1)
        sleep((unsigned)strtoul(argv[1], NULL, 10));
    require(DRIVER(cuMemFree_v2, uint64_t)(device) == 0, "cuMemFree");
    return 0;
}
