#include "tests/drivers/cuda/handles.h"

#include <search.h>

#include "tests/drivers/cuda/call.h"

struct header {
    struct header *next, *next_dropped;
    const void *owner;
    enum handle_kind kind;
    bool live;
};

static struct header *all[HANDLE_KINDS], *dropped[HANDLE_KINDS];
static void *known;

static int compare(const void *a, const void *b) {
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

void *handle_new(enum handle_kind kind, size_t size, const void *owner) {
    struct header *header = dropped[kind];
    if (header) {
        dropped[kind] = header->next_dropped;
    } else {
        header = driver_calloc(sizeof *header + size);
        header->next = all[kind];
        header->kind = kind;
        all[kind] = header;
        if (!tsearch(header + 1, &known, compare))
            abort();
    }
    header->owner = owner;
    header->live = true;
    return memset(header + 1, 0, size);
}

bool handle_is(enum handle_kind kind, const void *handle) {
    if (!tfind(handle, &known, compare))
        return false;
    const struct header *header = (const struct header *)handle - 1;
    return header->live && header->kind == kind;
}

void handle_drop(void *handle) {
    struct header *header = (struct header *)handle - 1;
    header->live = false;
    header->next_dropped = dropped[header->kind];
    dropped[header->kind] = header;
}

void *handle_owned_by(enum handle_kind kind, const void *owner) {
    for (struct header *header = all[kind]; header; header = header->next)
        if (header->live && header->owner == owner)
            return header + 1;
    return NULL;
}

void handles_drop_owned(enum handle_kind kind, const void *owner) {
    for (struct header *header = all[kind]; header; header = header->next)
        if (header->live && header->owner == owner)
            handle_drop(header + 1);
}
