/* Linux copies pinned pages during a fork, one by one, and lets other threads write meanwhile. The
 * child would get a mixture of moments, so the pins end first. The next launch makes them anew. */
#include <errno.h>
#include <stdlib.h>
#include <sys/utsname.h>

#include "shim/base/lock.h"
#include "shim/reach/pause.h"
#include "shim/reach/pins.h"
#include "shim/reach/release.h"
#include "shim/reach/stacks.h"

static bool end_writable_pins(const void *caller) {
    struct scope scope;
    struct pin pin;
    if (!pins_exist() || locks_held > 0 || !release_enter(caller, RELEASE_PATIENTLY, &scope))
        return false;
    bool is_idle = pause_begin(RELEASE_PATIENTLY);
    for (uintptr_t at = 0; is_idle && pins_copy_from(at, &pin); at = range_end(&pin.range)) {
        if (pin.is_writable && !pin.is_programs && !pin.is_frozen && !pin.is_registered)
            pins_end(&pin);
    }
    if (is_idle)
        pins_hold_off();
    pause_end();
    release_leave(scope);
    return is_idle;
}

/* Not a fork handler: those of an allocator may have taken its locks, and the driver allocates. */
pid_t reach_fork(pid_t (*real)(void), const void *caller) {
    int error = errno;
    bool holds_off = end_writable_pins(caller);
    errno = error;
    pid_t child = real();
    if (holds_off)
        pins_allow();
    return child;
}

/* Before Linux 5.12 fork shares pinned pages too, and whoever writes first loses them. */
static bool fork_copies_pins(void) {
    struct utsname system;
    char *rest;
    uname(&system);
    unsigned long major = strtoul(system.release, &rest, 10);
    return major > 5 || (major == 5 && strtoul(rest + 1, NULL, 10) >= 12);
}

void reach_after_fork(bool in_child) {
    if (!reach_kinds)
        return;
    if (in_child) {
        pins_after_fork();
        stacks_after_fork();
    } else if (pins_exist() && !fork_copies_pins()) {
        release_all_later();
    }
}
