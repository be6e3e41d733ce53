/* The function behind a hook on a library that a process may lack, load late under RTLD_LOCAL, or
 * have twice: an MPI beside a serial stub, two copies of libibverbs, or cuBLAS 12 and 13. */
#pragma once

#include <stdbool.h>

/* Starts zeroed. */
struct binding {
    void *_Atomic function; /* set while it is the same for every caller */
    struct binding *next_late;
};

/* What a call from `caller` would reach without the shim. NULL if no library has the function. */
void *binding_find(struct binding *binding, const char *name, const void *caller);

/* The same, but NULL too if that depends on the caller. */
void *binding_common(struct binding *binding, const char *name);

/* As binding_find, but never from a library that the caller cannot see. `name` must last. */
void *binding_seen_by(const void *caller, const char *name);

/* dlsym gives the hook in place of `function`, which a later library must not displace. */
void binding_note_lookup(const char *name, void *function);

bool binding_is_possible(const char *name);

/* Before a library is loaded: it may have the same functions, or replace an unloaded one. */
void bindings_forget(void);
/* Once it has loaded: other threads may have bound anew meanwhile. Cheap on any other thread. */
void bindings_after_loading(void);
