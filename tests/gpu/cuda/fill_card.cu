/* `fill_card MIB`: takes all but that much of the card with plain allocations, prints "full" and
 * holds it until its input ends. */
#include "common.cuh"

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    const size_t spare = strtoull(argv[1], nullptr, 10) * MIB;
    size_t available, total;
    CHECK(cudaMemGetInfo(&available, &total));
    REQUIRE(available > spare);
    /* Halving steps leave room for the page tables that each allocation takes as well. */
    while (available >= spare + 4 * MIB) {
        void *block;
        CHECK(cudaMalloc(&block, (available - spare) / (4 * MIB) * (2 * MIB)));
        CHECK(cudaMemGetInfo(&available, &total));
    }
    printf("full, with %zu MiB free\n", available / MIB);
    fflush(stdout);
    while (getchar() != EOF) {
    }
}
