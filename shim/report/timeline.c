#include "shim/report/timeline.h"

#include <string.h>

static void fill_to(struct timeline *timeline, size_t step) {
    while (timeline->step < step)
        memcpy(timeline->peaks[++timeline->step], timeline->live, sizeof timeline->live);
}

static void halve(struct timeline *timeline) {
    for (size_t step = 0; step < TIMELINE_STEPS / 2; step++) {
        for (unsigned series = 0; series < TIMELINE_SERIES; series++) {
            uint64_t early = timeline->peaks[2 * step][series];
            uint64_t late = timeline->peaks[2 * step + 1][series];
            timeline->peaks[step][series] = early > late ? early : late;
        }
    }
    timeline->step /= 2;
    timeline->doublings++;
}

void timeline_advance(struct timeline *timeline, uint64_t now_ms) {
    while (now_ms >> timeline->doublings >= TIMELINE_STEPS) {
        fill_to(timeline, TIMELINE_STEPS - 1);
        halve(timeline);
    }
    fill_to(timeline, now_ms >> timeline->doublings);
}

void timeline_set(struct timeline *timeline, unsigned series, uint64_t live) {
    timeline->live[series] = live;
    if (live > timeline->peaks[timeline->step][series])
        timeline->peaks[timeline->step][series] = live;
}

void timeline_restart(struct timeline *timeline) {
    timeline->doublings = 0;
    timeline->step = 0;
    memcpy(timeline->peaks[0], timeline->live, sizeof timeline->live);
}
