/* fork, and the registration of its handlers. */
#include <dlfcn.h>

#include "shim/base/loader.h"
#include "shim/hooks/next.h"
#include "shim/reach/reach.h"
#include "shim/routing/process.h"

typedef void handler(void);

/* What pthread_atfork calls. */
EXPORTED int __register_atfork(handler *before, handler *in_parent, handler *in_child, void *owner);

static __typeof__(__register_atfork) *_Atomic real;

/* Early, as the lookup clears dlerror. */
__attribute__((constructor)) static void find_real(void) {
    if (!real)
        real = loader_symbol(RTLD_NEXT, "__register_atfork");
}

/* The shim's handlers must be the first to be registered: a library's could otherwise write to a
 * managed block after the child's copy is made, or touch it before that copy is in place. */
int __register_atfork(handler *before, handler *in_parent, handler *in_child, void *owner) {
    process_routes();
    find_real();
    return real(before, in_parent, in_child, owner);
}

LIBC_HOOK(pid_t, fork, (void)) {
    return reach_kinds ? reach_fork(NEXT(fork), CALLER) : NEXT(fork)();
}
