/* paging_sweeps: names 12 blocks of 2 MiB in turn, 40 times over. */
#include "tests/programs/cuda/paging_kit.h"

int main(void) {
    struct crowd crowd;
    start_gpu(0);
    crowd_gather(&crowd, 12, NULL);
    crowd_sweep(&crowd, 40, NULL);
    crowd_check_and_free(&crowd);
}
