#include "shim/routing/heap_limits.h"

#include <stdlib.h>

#include "shim/base/loader.h"
#include "shim/base/log.h"
#include "shim/base/settings.h"
#include "shim/routing/heap.h"
#include "shim/routing/process.h"

void heap_limits_check_reach(void) {
    struct loaded_object rival;
    if (!process_may_hold_heap() || heap_is_reached_by(free) || !loader_object_at(free, &rival))
        return;
    log_warn_once("the heap is not routed: the malloc of %s comes before mmshim's. %s, or set "
                  "malloc = native",
                  file_name(rival.path),
                  rival.path == program_invocation_name ? "Link that allocator as a shared library"
                                                        : "Put libmmshim.so first in LD_PRELOAD");
    if (settings.heap != PLACEMENT_AUTO)
        settings_not_honoured();
}

static atomic_bool has_deep_binding, has_gpu_block;

static void check_deep_binding(void) {
    if (has_deep_binding && has_gpu_block)
        log_warn_once("a library was opened with RTLD_DEEPBIND, and must not free a routed heap "
                      "block. If it frees the program's memory, set malloc = native");
}

void heap_limits_note_deep_binding(void) {
    has_deep_binding = true;
    check_deep_binding();
}

void heap_limits_note_gpu_block(void) {
    has_gpu_block = true;
    check_deep_binding();
}
