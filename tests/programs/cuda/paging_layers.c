/* paging_layers [sleeps]: 160 MiB in blocks of three sizes, as a model's weights are, named in
 * turn. Calls of cuCtxGetId mark the later sweeps in the log. With `sleeps`, those wait for the
 * device now and then, and sleep until a call of cuCtxGetDevice. */
#include <unistd.h>

#include "tests/programs/cuda/paging_kit.h"

enum { BLOCKS = 24, NAMINGS = 4 };

static struct crowd crowd = {.count = BLOCKS};
static bool sleeps;

/* Each block several times over, so that a sweep is long enough to fetch ahead in. */
static void sweep(unsigned times) {
    for (size_t step = 0; step < (size_t)times * BLOCKS * NAMINGS; step++) {
        gpu_add(crowd.blocks[step / NAMINGS % BLOCKS], SAMPLE, 1, NULL);
        if (sleeps && step % 31 == 0) {
            CHECK(cuCtxSynchronize());
            usleep(20000);
            current_device();
        }
    }
    crowd.sweeps += times * NAMINGS;
}

int main(int argc, char **argv) {
    (void)argv;
    static const size_t mib[] = {8, 8, 6, 8, 6, 4};
    unsigned long long id;
    start_gpu(0);
    for (size_t i = 0; i < BLOCKS; i++) {
        crowd.blocks[i] = device_block(mib[i % (sizeof mib / sizeof *mib)] * MIB);
        gpu_fill(crowd.blocks[i], SAMPLE, (uint32_t)i << 16, NULL);
    }
    sweep(4);
    CHECK(cuCtxGetId(NULL, &id));
    sleeps = argc > 1;
    sweep(12);
    CHECK(cuCtxGetId(NULL, &id));
    crowd_check_and_free(&crowd);
}
