/* A five-point stencil over six fields, a few sweeps on each in turn. */
#include "common.cuh"

constexpr size_t SIDE = 2048, COUNT = SIDE * SIDE * 2, BYTES = COUNT * sizeof(uint32_t);
constexpr uint32_t FIELDS = 6;

__global__ void sweep(uint32_t *next, const uint32_t *now) {
    EACH_INDEX(i, COUNT) {
        next[i] = scrambled(now[i]) + now[(i + 1) % COUNT] + now[(i + COUNT - 1) % COUNT] +
                  now[(i + SIDE) % COUNT] + now[(i + COUNT - SIDE) % COUNT];
    }
}

int main() {
    uint32_t *fields[FIELDS], *spares[FIELDS];
    for (uint32_t i = 0; i < FIELDS; i++) {
        fields[i] = device_words(COUNT, i);
        spares[i] = device_words(COUNT, 0);
    }
    for (int step = 0; step < 5; step++) {
        for (uint32_t i = 0; i < FIELDS; i++) {
            for (int pair = 0; pair < 3; pair++) {
                sweep<<<BLOCKS, THREADS>>>(spares[i], fields[i]);
                sweep<<<BLOCKS, THREADS>>>(fields[i], spares[i]);
            }
            blend<<<BLOCKS, THREADS>>>(fields[(i + 1) % FIELDS], fields[i], COUNT);
        }
    }
    Digest digest;
    for (uint32_t *field : fields)
        digest.add_device(field, BYTES);
    digest.print();
    print_footprint(2 * FIELDS * BYTES);
}
