#include "shim/base/binding.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <string.h>

#include "shim/base/exports.h"
#include "shim/base/hash.h"
#include "shim/base/loader.h"
#include "shim/base/lock.h"
#include "shim/base/log.h"
#include "shim/base/scope.h"

enum { CACHED_ANSWERS = 256, MAX_LOOKUPS = 512 };

/* Stands in the answer that no library has a function. */
#define NO_CALLER NULL

/* The loader takes tens of microseconds to say what a caller sees. */
static struct answer {
    const void *caller;
    const char *name;
    void *function;
} answers[CACHED_ANSWERS];

static struct lookup {
    const char *name;
    void *function;
} lookups[MAX_LOOKUPS];

static struct binding *late_bindings;
static atomic_bool has_late_results;
static THREAD_LOCAL bool has_loaded_library;

struct providers {
    const char *name;
    const char *version; /* if set, those of another are left out */
    const void *sought;
    bool is_behind_shim, has_sought, has_other_version;
    unsigned count;
    void *first;
    const char *first_version;
};

/* As the loader has it, a symbol with no version goes with any. */
static bool versions_differ(const char *one, const char *other) {
    return one && other && *one && *other && strcmp(one, other) != 0;
}

static void count_provider(const struct link_map *map, void *pointer) {
    struct providers *providers = pointer;
    void *function = providers->is_behind_shim ? exports_function(map, providers->name) : NULL;
    const char *version = function ? exports_version(map, providers->name) : NULL;
    if (function && !versions_differ(version, providers->version)) {
        if (providers->count++ == 0) {
            providers->first = function;
            providers->first_version = version;
        }
        providers->has_sought |= function == providers->sought;
        providers->has_other_version |= versions_differ(version, providers->first_version);
    }
    providers->is_behind_shim |= map->l_ld == _DYNAMIC;
}

static struct providers find_providers(struct providers providers) {
    exports_each(count_provider, &providers);
    return providers;
}

static struct providers providers_of(const char *name) {
    return find_providers((struct providers){.name = name});
}

static const char *version_wanted_by(const void *caller, const char *name) {
    const struct link_map *map = loader_map_at(caller);
    return map ? exports_version(map, name) : NULL;
}

bool binding_is_possible(const char *name) {
    return providers_of(name).count > 0;
}

static struct answer *answer_for(const void *caller, const char *name) {
    return &answers[hash_word((uintptr_t)caller ^ (uintptr_t)name << 20) % CACHED_ANSWERS];
}

static bool recall(const void *caller, const char *name, void **function) {
    lock(LOCK_REGISTRY);
    struct answer answer = *answer_for(caller, name);
    unlock(LOCK_REGISTRY);
    *function = answer.function;
    return answer.caller == caller && answer.name == name;
}

static void *remember(const void *caller, const char *name, void *function) {
    lock(LOCK_REGISTRY);
    *answer_for(caller, name) = (struct answer){caller, name, function};
    has_late_results = true;
    unlock(LOCK_REGISTRY);
    return function;
}

void *binding_seen_by(const void *caller, const char *name) {
    void *function;
    if (recall(caller, name, &function))
        return function;
    const char *version = version_wanted_by(caller, name);
    struct providers fitting = find_providers((struct providers){.name = name, .version = version});
    if (version && *version && fitting.count == 1)
        return remember(caller, name, fitting.first);
    /* A library that was bound to its own copy keeps it when a global one comes later. */
    function = loader_symbol(RTLD_NEXT, name);
    if (!function || function != fitting.first)
        function = loader_symbol_beside(caller, name) ?: function;
    return remember(caller, name, function);
}

static void *bind_late(struct binding *binding, void *function) {
    lock(LOCK_REGISTRY);
    if (!binding->function) {
        binding->function = function;
        binding->next_late = late_bindings;
        late_bindings = binding;
        has_late_results = true;
    }
    unlock(LOCK_REGISTRY);
    return function;
}

void *binding_common(struct binding *binding, const char *name) {
    void *function = binding->function;
    if (function)
        return function;
    struct providers all = providers_of(name);
    if (!(function = exports_next(name)))
        return all.count == 1 ? bind_late(binding, all.first) : NULL;
    /* Even one from start-up serves only the callers that take its version. */
    if (all.first_version && *all.first_version)
        return all.has_other_version ? NULL : bind_late(binding, function);
    binding->function = function;
    return function;
}

/* The name's, or else a free one, or else the last. Under the lock. */
static struct lookup *lookup_for(const char *name) {
    struct lookup *lookup = lookups;
    while (lookup < &lookups[MAX_LOOKUPS - 1] && lookup->name && strcmp(lookup->name, name) != 0)
        lookup++;
    return lookup;
}

void binding_note_lookup(const char *name, void *function) {
    lock(LOCK_REGISTRY);
    *lookup_for(name) = (struct lookup){name, function};
    unlock(LOCK_REGISTRY);
}

void *binding_find(struct binding *binding, const char *name, const void *caller) {
    void *function = binding->function;
    if (function || (recall(caller, name, &function) && function) ||
        recall(NO_CALLER, name, &function) || (function = binding_common(binding, name)))
        return function;
    lock(LOCK_REGISTRY);
    void *looked_up = lookup_for(name)->function;
    unlock(LOCK_REGISTRY);
    struct providers late = find_providers((struct providers){.name = name, .sought = looked_up});
    if (!late.first)
        return remember(NO_CALLER, name, NULL);
    /* A caller that does not import the name has it from dlsym. */
    if (late.has_sought && !version_wanted_by(caller, name))
        return remember(caller, name, looked_up);
    if ((function = binding_seen_by(caller, name)))
        return function;
    log_warn_once("several libraries define %s, and its caller links none of them; the first is "
                  "called. Load only one, or link the caller to its own",
                  name);
    return late.first;
}

static void forget(void) {
    if (!has_late_results)
        return;
    lock(LOCK_REGISTRY);
    for (; late_bindings; late_bindings = late_bindings->next_late)
        late_bindings->function = NULL;
    memset(answers, 0, sizeof answers);
    has_late_results = false;
    unlock(LOCK_REGISTRY);
}

void bindings_forget(void) {
    has_loaded_library = true;
    forget();
}

void bindings_after_loading(void) {
    if (has_loaded_library)
        forget();
    has_loaded_library = false;
}
