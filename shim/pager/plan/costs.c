#include "shim/pager/plan/costs.h"

#include "shim/base/hash.h"
#include "shim/base/pages.h"

/* Starting values, from a PCIe 5 link and a card that reads 2 TB/s. */
enum { FIRST_MOVE_COST = 36000, DEVICE_COST = 500, FASTEST_DEVICE_COST = 250 };
enum { UNMEASURED_COST = 8 * COSTS_LINK };
enum { PROBES = 8, HOPELESS = 3, CHUNKS_IN_TABLE = 8 };
/* How many samples an average rests on. */
enum { MEMORY = 8 };
/* In nanoseconds. */
enum { LINK_MEMORY = 400000000 };
/* Odd, so that it does not fall in step with a loop. */
enum { TIMED_SHARE = 13, TIMING_INTERVAL = 1024 };

void costs_start(struct costs *costs) {
    costs->move = FIRST_MOVE_COST;
}

unsigned costs_index(struct costs *costs, const void *kernel) {
    if (!kernel)
        return COSTS_COPY;
    uint64_t hash = hash_word((uintptr_t)kernel);
    unsigned index = 0;
    for (unsigned probe = 0; probe < PROBES; probe++) {
        index = 1 + (hash + probe) % (COSTS_KERNELS - 1);
        if (costs->kernels[index].kernel == kernel)
            return index;
        if (!costs->kernels[index].kernel)
            break;
    }
    costs->kernels[index] = (struct kernel_cost){.kernel = kernel, .next_trial = 1};
    return index;
}

static uint64_t per_mib(uint64_t nanoseconds, uint64_t kib) {
    return GREATER(nanoseconds * KIB / GREATER(kib, 1), 1);
}

uint64_t costs_in_place(const struct costs *costs, unsigned index) {
    const struct kernel_cost *cost = &costs->kernels[index];
    if (index == COSTS_COPY)
        return COSTS_LINK;
    return cost->kib > 0 ? per_mib(cost->nanoseconds, cost->kib) : 0;
}

/* A kernel's arguments hold stale pointers, which make it seem to read less than once. */
uint64_t costs_expected(const struct costs *costs, unsigned index) {
    uint64_t in_place = costs_in_place(costs, index);
    if (in_place == 0)
        return UNMEASURED_COST;
    return in_place < COSTS_SLIGHT ? in_place : GREATER(in_place, COSTS_LINK);
}

/* A near tie goes to staying, as a move also holds the launch up and pushes something else out. */
bool costs_is_cheap(const struct costs *costs, uint64_t in_place) {
    return in_place < costs->move + costs->move / 3;
}

/* A first launch may load code, which would spoil the timing. Trials then grow rare. */
bool costs_wants_trial(struct costs *costs, unsigned index) {
    struct kernel_cost *cost = &costs->kernels[index];
    if (!cost->has_run || costs_in_place(costs, index) > HOPELESS * costs->move ||
        ++cost->misses < cost->next_trial)
        return false;
    cost->next_trial = cost->misses < UINT32_MAX / 8 ? cost->misses * 4 + 4 : UINT32_MAX;
    return true;
}

/* Whether it touches little of what it references, as a lookup in a table does. */
static bool is_sparse(const struct costs *costs, unsigned index) {
    const struct kernel_cost *cost = &costs->kernels[index];
    return cost->nanoseconds * KIB < cost->kib * COSTS_SLIGHT;
}

uint64_t costs_touched(const struct costs *costs, unsigned index, uint64_t bytes) {
    return is_sparse(costs, index) ? bytes * costs_in_place(costs, index) / COSTS_LINK : bytes;
}

bool costs_wants_timing(struct costs *costs, unsigned index, const struct run *run, uint64_t now,
                        size_t chunk_size) {
    struct kernel_cost *cost = &costs->kernels[index];
    if (index == COSTS_COPY)
        return false;
    if (run->on_host > 0)
        return cost->runs_in_place++ < 2 * MEMORY || cost->runs_in_place % TIMED_SHARE == 0;
    if (run->on_device < CHUNKS_IN_TABLE * chunk_size || cost->kib > 0 || now < cost->next_timing)
        return false;
    cost->next_timing = now + TIMING_INTERVAL;
    return true;
}

/* A run counts by its size, so that a small trial does not outweigh what whole launches showed. */
void costs_note_run(struct costs *costs, struct run run) {
    unsigned index = costs_index(costs, run.kernel);
    struct kernel_cost *cost = &costs->kernels[index];
    uint64_t nanoseconds =
        run.nanoseconds - LESSER(run.nanoseconds / 2, run.on_device / MIB * DEVICE_COST);
    /* A run on the device shows how much it can have touched at most. */
    if (run.on_host == 0) {
        run.on_host = run.on_device;
        nanoseconds = run.nanoseconds * COSTS_LINK / FASTEST_DEVICE_COST;
        if (per_mib(nanoseconds, run.on_host / KIB) >= COSTS_SLIGHT)
            return;
    }
    /* Beside moves a kernel that reads once gets about half of the link. */
    uint64_t sample = per_mib(nanoseconds, run.on_host / KIB);
    if (!run.had_link_alone && sample > COSTS_LINK && sample < 3UL * COSTS_LINK)
        nanoseconds = GREATER(nanoseconds / 2, run.on_host / MIB * COSTS_LINK);
    cost->nanoseconds += nanoseconds - cost->nanoseconds / MEMORY;
    cost->kib += run.on_host / KIB - cost->kib / MEMORY;
}

void costs_note_move(struct costs *costs, uint64_t nanoseconds, uint64_t bytes_in) {
    uint64_t sample = LESSER(per_mib(nanoseconds, bytes_in / KIB), costs->move * 3 / 2);
    if (bytes_in >= 8 * MIB)
        costs->move += sample / MEMORY - costs->move / MEMORY;
}

void costs_note_busy(struct costs *costs, uint64_t nanoseconds) {
    costs->busy_time += nanoseconds;
    if (costs->busy_time > LINK_MEMORY) {
        costs->busy_time -= costs->busy_time / MEMORY;
        costs->linked_kib -= costs->linked_kib / MEMORY;
    }
}

bool costs_link_has_time(const struct costs *costs) {
    return costs->linked_kib / KIB * costs->move < costs->busy_time / 3 * 2;
}
