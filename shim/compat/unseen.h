/* Libraries whose work reaches GPU memory through no hook: OptiX, the video engines and cuFile.
 * Once one is in use, no kernel is known and everything stays mapped. */
#pragma once

#include "shim/base/scope.h"

/* Before a dlopen. */
void unseen_note_dlopen(const char *path, const void *caller);

/* Nothing of ours runs as dlopen returns, so what it brought along is looked at later. */
extern THREAD_LOCAL bool unseen_has_new_libraries;
void unseen_check_libraries(void);

static inline void unseen_check_new_libraries(void) {
    if (__builtin_expect(unseen_has_new_libraries, 0))
        unseen_check_libraries();
}
