#include "tests/drivers/cuda/settings.h"

#include <stdio.h>
#include <unistd.h>

struct settings settings;

static const char *value_of(const char *variable) {
    const char *text = getenv(variable);
    return text && *text ? text : NULL;
}

static _Noreturn void refuse(const char *variable) {
    fprintf(stderr, "sim: cannot understand %s=%s\n", variable, value_of(variable));
    _exit(98);
}

static size_t number(const char *variable, size_t otherwise, const char *allowed_ending) {
    const char *text = value_of(variable);
    if (!text)
        return otherwise;
    char *end;
    size_t value = strtoull(text, &end, 10);
    if (end == text || *text == '-' || (*end && (end[1] || !strchr(allowed_ending, *end))))
        refuse(variable);
    return value << (*end == 'K' ? 10 : *end == 'M' ? 20 : *end == 'G' ? 30 : 0);
}

/* Gives the index in `names` of each word of a comma-separated list. */
static int choices(const char *variable, const char *const *names, int chosen[MAX_DEVICES]) {
    int count = 0;
    for (const char *word = value_of(variable); word && *word;) {
        size_t length = strcspn(word, ",");
        int index = 0;
        while (names[index] &&
               (strlen(names[index]) != length || strncmp(names[index], word, length) != 0))
            index++;
        if (!names[index] || count == MAX_DEVICES)
            refuse(variable);
        chosen[count++] = index;
        word += length + (word[length] == ',');
    }
    return count;
}

static void read_hardware(void) {
    static const char *const platforms[] = {"discrete",      "hmm",        "grace-hopper",
                                            "no-concurrent", "no-managed", NULL};
    static const char *const lacks[] = {"host-vmm", "pin-in-place",  "vmm",
                                        "pools",    "alias",         "wide-mremap",
                                        "numa",     "decompression", NULL};
    int chosen[MAX_DEVICES];
    int count = choices("SIM_PLATFORM", platforms, chosen);
    for (int gpu = 0; count && gpu < MAX_DEVICES; gpu++)
        settings.platforms[gpu] = chosen[gpu < count ? gpu : count - 1];
    for (count = choices("SIM_LACKS", lacks, chosen); count--;)
        settings.lacks |= 1U << chosen[count];
    if (driver_version < 12020)
        settings.lacks |= LACKS_HOST_VMM;
    snprintf(settings.name, sizeof settings.name, "%s", value_of("SIM_NAME") ?: "Simulated GPU");
    settings.gpus = number("SIM_GPUS", 1, "");
    if (settings.gpus > MAX_DEVICES)
        refuse("SIM_GPUS");
    settings.exclusive = number("SIM_EXCLUSIVE", 0, "");
    settings.fabric = number("SIM_FABRIC", 0, "");
    settings.card_size = number("SIM_CARD", 256 << 20, "KMG");
    settings.host_size = number("SIM_HOST", 4UL << 30, "KMG");
    settings.context_size = number("SIM_CONTEXT", 0, "KMG");
}

static void read_nodes(void) {
    static const char *const names[] = {"0", "1", "2", "3", "4", "5", "6", "7", "-1", NULL};
    int chosen[MAX_DEVICES] = {0};
    settings.nodes = number("SIM_NODES", 1, "");
    if (settings.nodes < 1 || settings.nodes > MAX_NODES)
        refuse("SIM_NODES");
    choices("SIM_GPU_NODE", names, chosen);
    settings.gpu_node = *chosen == MAX_NODES || settings.lacks & LACKS_NUMA ? -1 : *chosen;
    for (int count = choices("SIM_FORBIDDEN_NODES", names, chosen); count--;)
        settings.forbidden_nodes |= 1U << chosen[count];
}

static void read_failure(void) {
    snprintf(settings.fail_call, sizeof settings.fail_call, "%s", value_of("SIM_FAIL_CALL") ?: "");
    snprintf(settings.fail_from, sizeof settings.fail_from, "%s", value_of("SIM_FAIL_FROM") ?: "");
    const char *at = value_of("SIM_FAIL_AT");
    settings.fail_first = number("SIM_FAIL_AT", *settings.fail_call || *settings.fail_from, "+");
    settings.fail_last = !at || strchr(at, '+') ? SIZE_MAX : settings.fail_first;
    settings.fail_code = number("SIM_FAIL_CODE", CUDA_ERROR_OUT_OF_MEMORY, "");
}

void settings_read(void) {
    read_hardware();
    read_nodes();
    read_failure();
    snprintf(settings.log, sizeof settings.log, "%s", value_of("SIM_LOG") ?: "");
    settings.driver_malloc = number("SIM_DRIVER_MALLOC", 8 << 20, "KMG");
    settings.elapsed_microseconds = number("SIM_ELAPSED", 1000000, "");
    settings.lag_microseconds = number("SIM_LAG", 2000, "");
    settings.copy_lag_microseconds = number("SIM_COPY_LAG", settings.lag_microseconds, "");
    settings.fatal = number("SIM_FATAL", 0, "");
    settings.future = number("SIM_FUTURE", 0, "");
    settings.host_free_waits = number("SIM_HOST_FREE_WAITS", 0, "");
    settings.reuses_contexts = number("SIM_REUSE_CONTEXTS", 0, "");
    snprintf(settings.lingering_call, sizeof settings.lingering_call, "%s",
             value_of("SIM_LINGER") ?: "");
}
