#include "shim/report/pace.h"

enum {
    SHORTEST_INTERVAL = 1000,
    /* On a slow file system, writing still takes about a hundredth of the time. */
    INTERVAL_PER_WRITE_TIME = 100,
    LONGEST_INTERVAL = 60000,
    BORROWED_WRITES = 8,
    GROWTH_DIVISOR = 8,
};

bool pace_is_due(const struct pace *pace, uint64_t now, bool may_borrow) {
    return now + (may_borrow ? BORROWED_WRITES * pace->interval : 0) >= pace->due;
}

bool pace_has_outgrown(const struct pace *pace, uint64_t peak) {
    return peak > pace->written_peak &&
           peak - pace->written_peak >= pace->written_peak / GROWTH_DIVISOR;
}

void pace_wrote(struct pace *pace, uint64_t began, uint64_t ended, bool urgent) {
    uint64_t interval = (ended - began) * INTERVAL_PER_WRITE_TIME;
    if (interval < SHORTEST_INTERVAL)
        interval = SHORTEST_INTERVAL;
    if (interval > LONGEST_INTERVAL)
        interval = LONGEST_INTERVAL;
    pace->interval = interval;
    uint64_t due = (!urgent && pace->due > ended ? pace->due : ended) + interval;
    if (due > pace->due)
        pace->due = due;
}
