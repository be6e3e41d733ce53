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
#include "shim/routing/registrations.h"

/* From the hook to the shim's own fork handler, and from there on. The first is short, since the
 * program's handlers may be waiting for a lock that a launching thread holds. */
#define HANDLERS_TIME (20 * MILLISECOND)
#define FORK_TIME SECOND

/* In a region that is pinned in parts, a launch finds the parts again by their resident pages. */
static bool would_come_back(const struct pin *pin) {
    struct region region;
    return !pin->is_for_program && regions_copy_from(pin->range.base, &region) &&
           (region.extent == EXTENT_WHOLE || (pin->is_anonymous && pages_can_tell_residency()));
}

/* The program may use a registration's device address in calls that no hook sees. */
static bool may_end(const struct pin *pin) {
    return pin->is_writable && !pin->is_programs && !pin->is_frozen && would_come_back(pin) &&
           !registrations_overlap(pin->range);
}

static bool end_writable_pins(const void *caller) {
    struct scope scope;
    struct pin pin;
    if (!pins_exist() || locks_held > 0 || !release_enter(caller, RELEASE_PATIENTLY, &scope))
        return false;
    bool is_idle = pause_begin(RELEASE_PATIENTLY);
    for (uintptr_t at = 0; is_idle && pins_copy_from(at, &pin); at = range_end(&pin.range)) {
        if (may_end(&pin))
            pins_end(&pin);
    }
    if (is_idle) {
        reach_awaits_pins = true;
        pins_hold_off();
        pins_hold_for(HANDLERS_TIME);
    }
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

void reach_before_fork(void) {
    if (reach_kinds)
        pins_hold_for(FORK_TIME);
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
