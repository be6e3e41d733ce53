/* Random rows of a 3 GiB table. Each launch names all of it and reads a hundredth. */
#include "steps.cuh"

/* In shards, so that overflow to the host takes only what does not fit. */
constexpr uint32_t SHARDS = 12, ROW = 32, GATHERED_ROWS = 1 << 18;
constexpr size_t SHARD_COUNT = 256 * WORDS_PER_MIB;

struct Table {
    const uint32_t *shards[SHARDS];
};

__global__ void gather(Table table, uint32_t seed) {
    uint32_t sum = 0;
    EACH_INDEX(i, size_t{GATHERED_ROWS} * ROW) {
        uint32_t row = test_word(i / ROW, seed);
        sum += table.shards[row % SHARDS][row / SHARDS % (SHARD_COUNT / ROW) * ROW + i % ROW];
    }
    add_to_step_value(sum);
}

int main() {
    wait_for_turn();
    Table table;
    for (uint32_t i = 0; i < SHARDS; i++)
        table.shards[i] = device_words(SHARD_COUNT, i);
    uint32_t seed = 0;
    time_steps(SHARDS * SHARD_COUNT * sizeof(uint32_t), [&] {
        for (int batch = 0; batch < 32; batch++)
            gather<<<BLOCKS, THREADS>>>(table, seed++);
    });
}
