/* One five-point sweep over each of six fields: every byte is read or written once a step. */
#include "steps.cuh"

constexpr size_t SIDE = 8192, COUNT = SIDE * SIDE;
constexpr uint32_t FIELDS = 6;

__global__ void sweep(uint32_t *next, const uint32_t *now) {
    uint32_t sum = 0;
    EACH_INDEX(i, COUNT) {
        sum += next[i] = scrambled(now[i]) + now[(i + 1) % COUNT] + now[(i - 1) % COUNT] +
                         now[(i + SIDE) % COUNT] + now[(i - SIDE) % COUNT];
    }
    add_to_step_value(sum);
}

int main() {
    wait_for_turn();
    uint32_t *now[FIELDS], *next[FIELDS];
    for (uint32_t i = 0; i < FIELDS; i++) {
        now[i] = device_words(COUNT, i);
        next[i] = device_words(COUNT, 0);
    }
    time_steps(2 * FIELDS * COUNT * sizeof(uint32_t), [&] {
        for (uint32_t i = 0; i < FIELDS; i++) {
            sweep<<<BLOCKS, THREADS>>>(next[i], now[i]);
            std::swap(now[i], next[i]);
        }
    });
}
