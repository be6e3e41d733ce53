/* paging_inputs: cuBLAS reads 12 blocks in turn, as it would a model's weights, and each result is
 * checked. Now and then WRITER changes a word in one that was just read. With TOLD, that word is a
 * tensor of its own. The writer `wide` changes all of an arena in which four of them lie. */
#include <dlfcn.h>

#include "tests/programs/compat/launcher.h"
#include "tests/programs/compat/torch.h"
#include "tests/programs/cuda/paging_kit.h"

enum { BLOCKS = 12, SWEEPS = 20, WRITE_EVERY = 7, TAIL = 512, IN_ARENA = 4 };

static CUdeviceptr slot;

static void product(CUdeviceptr to, CUdeviceptr from) {
    static CUfunction function;
    static __typeof__(cublasSgemm_v2) *gemm;
    if (!function) {
        CUmodule module;
        CHECK(cuModuleLoadData(&module, ".version .entry copy_kernel("));
        CHECK(cuModuleGetFunction(&function, module, "copy_kernel"));
        EXPECT(gemm = dlsym(dlopen("./libcublas.so.13", RTLD_NOW), "cublasSgemm_v2"));
    }
    struct mock_launch launch = {function, (void *[]){&to, &from, &(uint64_t){1}}, NULL};
    CHECK(gemm(&launch, 0, 0, 0, 0, 0, NULL, from, 0, 0, 0, NULL, to, 0));
}

static void count_up(const char *writer, CUdeviceptr word, uint32_t value) {
    if (strcmp(writer, "known") == 0) {
        gpu_add(word, sizeof value, 1, NULL);
    } else if (strcmp(writer, "hidden") == 0) {
        CHECK(cuMemcpyHtoD_v2(slot, &word, sizeof word));
        CHECK(LAUNCH("add_indirect", NULL, &slot, &(uint64_t){1}, &(uint32_t){1}));
    } else if (strcmp(writer, "copy") == 0) {
        CHECK(cuMemcpyHtoD_v2(word, &value, sizeof value));
    } else {
        *(volatile uint32_t *)word = value;
    }
}

static uint32_t word_at(CUdeviceptr address) {
    uint32_t word;
    CHECK(cuMemcpyDtoH_v2(&word, address, sizeof word));
    return word;
}

int main(void) {
    const char *writer = getenv("WRITER"), *told = getenv("TOLD");
    CUdeviceptr blocks[BLOCKS];
    uint32_t counts[BLOCKS] = {0};
    bool is_wide = writer && strcmp(writer, "wide") == 0;
    start_gpu(0);
    CUdeviceptr result = device_block(sizeof(uint32_t));
    slot = device_block(sizeof slot);
    for (uint32_t i = 0; i < BLOCKS; i++) {
        blocks[i] = !is_wide       ? device_block(GRANULE)
                    : i % IN_ARENA ? blocks[i - 1] + GRANULE
                                   : device_block(IN_ARENA * GRANULE);
        if (told && *told) {
            torch_allocated(0, blocks[i], GRANULE - TAIL);
            torch_allocated(0, blocks[i] + GRANULE - TAIL, TAIL);
        }
        gpu_fill(blocks[i], SAMPLE, i, NULL);
        gpu_fill(blocks[i] + GRANULE - TAIL, TAIL, 0, NULL);
    }
    for (size_t step = 0; step < (size_t)BLOCKS * SWEEPS; step++) {
        size_t i = step % BLOCKS;
        product(result, blocks[i]);
        EXPECT_EQUAL(word_at(result), i + is_wide * counts[i]);
        if (!writer || step % WRITE_EVERY != 0 || step <= (size_t)BLOCKS * SWEEPS / 2)
            continue;
        size_t first = i - i % IN_ARENA;
        for (size_t other = first; is_wide && other < first + IN_ARENA; other++)
            counts[other]++;
        if (is_wide)
            gpu_add(blocks[first], IN_ARENA * GRANULE, 1, NULL);
        else
            count_up(writer, blocks[i] + GRANULE - TAIL, ++counts[i]);
    }
    for (size_t i = 0; i < BLOCKS; i++)
        EXPECT_EQUAL(word_at(blocks[i] + GRANULE - TAIL), counts[i]);
}
