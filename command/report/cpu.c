#include "command/report/cpu.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "command/report/figures.h"

static uint64_t all_faults(const uint64_t *counters) {
    return saturating_sum(counters[COUNTER_CPU_FAULTS], counters[COUNTER_CPU_WAITS]);
}

/* A system call and a launch move bytes without a fault. */
static bool has_activity(const uint64_t *counters) {
    return all_faults(counters) > 0 || counters[COUNTER_BYTES_TO_CPU] > 0 ||
           counters[COUNTER_BYTES_TO_GPU] > 0;
}

static const char *time_lost(const uint64_t *counters) {
    return figures_short_time(counters[COUNTER_CPU_MICROSECONDS]);
}

/* Each thread's time counts, so this can pass 100. */
static double percent_lost(const struct process *process) {
    return figures_percent(process->counters[COUNTER_CPU_MICROSECONDS] / 1000, process->elapsed_ms);
}

struct fact cpu_fact(const struct batch *batch) {
    const uint64_t *counters = batch->counters;
    if (!has_activity(counters))
        return (struct fact){0};
    return (struct fact){"CPU", counted(all_faults(counters), "fault"),
                         formatted("on paged blocks; %s to the CPU, %s to the GPU, %s lost",
                                   bytes_in_words(counters[COUNTER_BYTES_TO_CPU]),
                                   bytes_in_words(counters[COUNTER_BYTES_TO_GPU]),
                                   time_lost(counters))};
}

static int by_time_lost(const void *left, const void *right) {
    const struct process *a = left, *b = right;
    uint64_t first = a->counters[COUNTER_CPU_MICROSECONDS],
             second = b->counters[COUNTER_CPU_MICROSECONDS];
    return first != second ? (first < second ? 1 : -1) : strcmp(a->path, b->path);
}

struct table cpu_table(const struct batch *batch, size_t max_rows) {
    struct table table = {.title = "CPU faults by process", .alignments = "lrrrrr"};
    if (batch->count == 1)
        return table;
    struct process *shown = zeroed(batch->count * sizeof *shown);
    size_t count = 0;
    for (size_t i = 0; i < batch->count; i++)
        if (has_activity(batch->processes[i].counters))
            shown[count++] = batch->processes[i];
    qsort(shown, count, sizeof *shown, by_time_lost);
    if (count > max_rows) {
        table.title =
            formatted("%s: the %zu of %zu that lost the most time", table.title, max_rows, count);
        count = max_rows;
    }
    table_add(&table, "process", "faults", "to the CPU", "to the GPU", "time lost", "of its run");
    for (const struct process *at = shown; at < shown + count; at++)
        table_add(&table, process_label(at), formatted("%" PRIu64, all_faults(at->counters)),
                  bytes_in_words(at->counters[COUNTER_BYTES_TO_CPU]),
                  bytes_in_words(at->counters[COUNTER_BYTES_TO_GPU]), time_lost(at->counters),
                  formatted("%.0f%%", percent_lost(at)));
    free(shown);
    return table;
}

static const char *cause_of_loss(const struct process *process, bool pages_heap) {
    const uint64_t *counters = process->counters;
    double waits = figures_percent(counters[COUNTER_CPU_WAITS], all_faults(counters));
    if (waits > 50)
        return formatted(
            "%.0f%% of the faults moved nothing, and only waited for queued GPU work. "
            "If the CPU need not wait for it, give those blocks `placement = pinned` with a rule.",
            waits);
    return formatted(
        "The CPU fetched %s, and %s went to the GPU. If the two take turns on a block, "
        "it may be faster on the host: try a rule with `placement = pinned`%s.",
        bytes_in_words(counters[COUNTER_BYTES_TO_CPU]),
        bytes_in_words(counters[COUNTER_BYTES_TO_GPU]), pages_heap ? ", or `malloc = pinned`" : "");
}

static void on_time_lost(struct notes *notes, const struct batch *batch, bool pages_heap) {
    const struct process *worst = batch->processes;
    for (size_t i = 1; i < batch->count; i++)
        if (percent_lost(&batch->processes[i]) > percent_lost(worst))
            worst = &batch->processes[i];
    if (percent_lost(worst) < NOTABLE_PERCENT)
        return;
    const char *who = batch->count == 1 ? "the process" : process_label(worst);
    notes_add(notes, "%c%s lost %s to CPU faults in a run of %s, waits for the GPU included. %s",
              toupper(*who), who + 1, time_lost(worst->counters),
              duration_in_words(worst->elapsed_ms), cause_of_loss(worst, pages_heap));
}

static void on_settling(struct notes *notes, const struct batch *batch) {
    uint64_t settled = batch->counters[COUNTER_SETTLED_BYTES], paged = 0;
    for (size_t i = 0; i < batch->count; i++)
        paged = saturating_sum(paged, batch->processes[i].placements[PLACEMENT_PAGED].peak);
    if (figures_percent(settled, paged) >= NOTABLE_PERCENT)
        notes_add(
            notes,
            "%s settled on the host, since the CPU and the GPU used it in short turns. Kernels "
            "read it over the bus. To keep the rest on the card, give the data that the CPU "
            "touches often a block of its own.",
            bytes_in_words(settled));
}

static void on_paged_heap(struct notes *notes, const struct batch *batch, uint64_t bytes) {
    if (bytes > 0 && figures_dry_runs(batch) == 0 && batch->counters[COUNTER_BYTES_TO_GPU] == 0 &&
        batch->counters[COUNTER_PAGED_IN_BYTES] == 0)
        notes_add(notes,
                  "%s of heap was paged, but none of it moved to the card: no kernel's argument "
                  "pointed into it, or the process used several GPUs. If kernels do not use the "
                  "heap, `malloc = native` saves pinning it.",
                  bytes_in_words(bytes));
}

/* A fallback has a remedy of its own. */
static void on_pinned_heap(struct notes *notes, const struct batch *batch) {
    static const enum reason reasons[] = {REASON_POLICY, REASON_NOT_GPU_PROGRAM,
                                          REASON_UNSAFE_MOMENT};
    struct usage sum = {0};
    for (size_t i = 0; i < sizeof reasons / sizeof *reasons; i++)
        usage_merge(&sum, &batch->outcomes[SOURCE_MALLOC][PLACEMENT_PINNED][reasons[i]]);
    if (figures_percent(sum.bytes, batch->routed.bytes) >= NOTABLE_PERCENT &&
        figures_can_page(batch))
        notes_add(notes,
                  "%s of heap was pinned, and kernels read that over the bus. If they read it more "
                  "than once, try `malloc = paged`, which moves it to the card.",
                  bytes_in_words(sum.bytes));
}

void cpu_advise(struct notes *notes, const struct batch *batch) {
    uint64_t paged_heap = batch->outcomes[SOURCE_MALLOC][PLACEMENT_PAGED][REASON_POLICY].bytes;
    on_time_lost(notes, batch, paged_heap > 0);
    on_settling(notes, batch);
    on_paged_heap(notes, batch, paged_heap);
    on_pinned_heap(notes, batch);
}
