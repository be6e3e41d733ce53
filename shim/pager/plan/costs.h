/* What it costs each kernel to use host memory in place, against what a move costs. A matrix
 * kernel reads its operands many times, and an optimizer once. All in nanoseconds a MiB. */
#pragma once

#include <stdbool.h>

#include <stddef.h>
#include <stdint.h>

enum { COSTS_KERNELS = 4096, COSTS_COPY = 0 };

struct costs {
    uint64_t move; /* of a chunk in and another out */
    /* Of late: how long the device had work, and how many KiB came to it over the link. */
    uint64_t busy_time, linked_kib;
    struct kernel_cost {
        const void *kernel;
        uint64_t nanoseconds,
            kib; /* of its recent runs, and the host memory that they referenced */
        uint32_t misses, next_trial, runs_in_place;
        uint64_t next_timing; /* on the device */
        bool has_run;
    } kernels[COSTS_KERNELS];
};

void costs_start(struct costs *costs);

/* The index of a kernel's entry; for NULL, that of copies and memsets. */
unsigned costs_index(struct costs *costs, const void *kernel);

/* Of reading a MiB over the link once. */
enum { COSTS_LINK = 24000, COSTS_SLIGHT = COSTS_LINK / 8 };

/* 0 until measured. */
uint64_t costs_in_place(const struct costs *costs, unsigned index);
/* The same for a forecast, which errs towards moving. */
uint64_t costs_expected(const struct costs *costs, unsigned index);
/* Whether uses that cost so much are better made in place. */
bool costs_is_cheap(const struct costs *costs, uint64_t in_place);

/* How many of these bytes on the host it is likely to touch. */
uint64_t costs_touched(const struct costs *costs, unsigned index, uint64_t bytes);

/* Counts a launch that found memory on the host. True when it should be tried there. */
bool costs_wants_trial(struct costs *costs, unsigned index);

struct run {
    const void *kernel;
    uint64_t nanoseconds, on_host, on_device;
    bool had_link_alone; /* no chunk came in meanwhile */
};

/* Counts a launch at this time. True when it should be timed. */
bool costs_wants_timing(struct costs *costs, unsigned index, const struct run *run, uint64_t now,
                        size_t chunk_size);
void costs_note_run(struct costs *costs, struct run run);
void costs_note_busy(struct costs *costs, uint64_t nanoseconds);
/* Whether moves would be hidden behind kernels, and so cost less than any use in place. */
bool costs_link_has_time(const struct costs *costs);
void costs_note_move(struct costs *costs, uint64_t nanoseconds, uint64_t bytes_in);
