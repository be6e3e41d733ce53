/* Chooses who answers a dlsym or a dlopen; see loader_entry.S. */
#include <dlfcn.h>
#include <string.h>

#include "shim/base/loader.h"
#include "shim/base/log.h"
#include "shim/hooks/hook.h"
#include "shim/hooks/libc.h"
#include "shim/routing/heap_limits.h"
#include "shim/routing/process.h"

dlsym_function *choose_dlsym(void *handle, const char *name, const void *caller);
void *choose_dlopen(const char *path, int flags);

/* What the caller would find without the shim. */
static void *look_past_shim(void *handle, const char *name, const void *caller) {
    void *local = handle == RTLD_DEFAULT ? loader_symbol_beside(caller, name) : NULL;
    /* Last, so that a miss leaves its dlerror. Volatile, as a tail call would change the caller. */
    void *volatile global = loader_dlsym()(RTLD_NEXT, name);
    if (!global && local)
        dlerror();
    return global ?: local;
}

static void *look_up_hooked(void *handle, const char *name) {
    const struct hook *hook = hook_named(name);
    void *function = loader_dlsym()(handle, name);
    /* Our export must not make a program believe in a driver that is not there. */
    if (function == hook->function && !hook_is_backed(hook))
        return look_past_shim(handle, name, __builtin_return_address(0));
    return hook_substitute(hook->vendor, function);
}

static bool takes_heap_block(const char *name) {
    return !strcmp(name, "free") || !strcmp(name, "realloc") || !strcmp(name, "malloc_usable_size");
}

static void *look_up_in_allocator(void *handle, const char *name) {
    void *function = loader_dlsym()(handle, name);
    return function ? libc_substitute(function) : NULL;
}

/* glibc's, unless a later preload replaces dlsym too. */
static dlsym_function *next_dlsym(void) {
    static dlsym_function *_Atomic next;
    if (!next)
        next = (dlsym_function *)loader_symbol(RTLD_NEXT, "dlsym") ?: loader_dlsym();
    return next;
}

dlsym_function *choose_dlsym(void *handle, const char *name, const void *caller) {
    if (name && handle != RTLD_NEXT && handle != RTLD_DEFAULT && takes_heap_block(name) &&
        process_may_hold_heap())
        return look_up_in_allocator;
    const struct hook *hook = name ? hook_named(name) : NULL;
    /* Another dlsym's RTLD_NEXT could lead past our free. */
    if (!hook)
        return name && takes_heap_block(name) ? loader_dlsym() : next_dlsym();
    if (handle == RTLD_NEXT && (!loader_precedes_shim(caller) || hook_is_backed(hook)))
        return loader_dlsym();
    return look_up_hooked;
}

void *choose_dlopen(const char *path, int flags) {
    static void *_Atomic real;
    (void)path;
    if (flags & RTLD_DEEPBIND)
        heap_limits_note_deep_binding();
    if (!real)
        real = loader_symbol(RTLD_NEXT, "dlopen");
    return real;
}

/* Such a dlsym usually goes straight to glibc's, and then nothing else would be seen of the GPU. */
__attribute__((constructor)) static void check_first_dlsym(void) {
    struct loaded_object first;
    /* What the executable has is a stub. */
    if (process_routes() && process_program()->uses_gpu &&
        loader_object_at(loader_symbol(RTLD_DEFAULT, "dlsym"), &first) &&
        first.path != program_invocation_name && loader_precedes_shim((void *)first.start))
        log_warn("the dlsym of %s comes before mmshim's, so GPU calls may not be routed. Put "
                 "libmmshim.so first in LD_PRELOAD",
                 file_name(first.path));
}
