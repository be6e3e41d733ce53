#include "command/report/kernels.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "command/report/figures.h"

enum { SHOWN_NAME = 72 };

static int by_time(const void *left, const void *right) {
    const struct unknown_kernel *a = left, *b = right;
    if (a->microseconds != b->microseconds)
        return a->microseconds < b->microseconds ? 1 : -1;
    return strcmp(a->name, b->name);
}

/* A template's name can fill a screen. It is cut between two characters. */
static const char *shortened(const char *name) {
    if (strlen(name) <= SHOWN_NAME)
        return name;
    int length = SHOWN_NAME - 3;
    while ((name[length] & 0xc0) == 0x80)
        length--;
    return formatted("%.*s...", length, name);
}

struct table kernels_table(const struct batch *batch, size_t max_rows) {
    struct table table = {.title = "Unknown kernels", .alignments = "lrr"};
    size_t count = batch->kernel_count, size = count * sizeof *batch->kernels;
    if (count == 0)
        return table;
    struct unknown_kernel *shown = memcpy(zeroed(size), batch->kernels, size);
    qsort(shown, count, sizeof *shown, by_time);
    if (count > max_rows) {
        table.title =
            formatted("%s: the %zu of %zu with the longest pauses", table.title, max_rows, count);
        count = max_rows;
    }
    table_add(&table, "kernel", "pauses", "time");
    for (const struct unknown_kernel *at = shown; at < shown + count; at++)
        table_add(&table, shortened(at->name), formatted("%" PRIu64, at->pauses),
                  figures_short_time(at->microseconds));
    free(shown);
    return table;
}

void kernels_advise(struct notes *notes, const struct batch *batch) {
    double worst = 0;
    for (const struct process *at = batch->processes; at < batch->processes + batch->count; at++) {
        double share = figures_percent(at->unknown_kernel_microseconds / 1000, at->elapsed_ms);
        worst = share > worst ? share : worst;
    }
    if (worst >= NOTABLE_PERCENT)
        notes_add(notes,
                  "Pauses for unknown kernels took %s%.0f%% of the run, as all memory must be "
                  "mapped while one runs. If they reach only what their arguments point into, "
                  "`paging = overlap` moves memory beside them too. One that follows a pointer "
                  "in device memory may then stop the job with an error.",
                  batch->count > 1 ? "up to " : "", worst);
}
