/* The calls by which a program changes its own pages, which may be paged or pinned. */
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "shim/base/pages.h"
#include "shim/hooks/next.h"
#include "shim/pager/pager.h"
#include "shim/reach/moving.h"

static void keep(const void *start, size_t size) {
    if (pager_may_cover(start))
        pager_keep_on_host(start, size);
}

/* What has moved outlasts `reach` in a forked child. */
static bool is_watching(void) {
    return reach_kinds || pager_highest;
}

#define MMAP_HOOK(name)                                                                            \
    PAGE_HOOK(void *, name,                                                                        \
              (void *hint, size_t size, int protection, int flags, int fd, off_t offset)) {        \
        if (!is_watching())                                                                        \
            return NEXT(name)(hint, size, protection, flags, fd, offset);                          \
        return moving_mmap(NEXT(name), hint, size, protection, flags, fd, offset, CALLER);         \
    }

MMAP_HOOK(mmap)
MMAP_HOOK(mmap64)

PAGE_HOOK(int, munmap, (void *start, size_t size)) {
    return is_watching() ? moving_munmap(NEXT(munmap), start, size, CALLER)
                         : NEXT(munmap)(start, size);
}

PAGE_HOOK(void *, mremap, (void *start, size_t size, size_t new_size, int flags, ...)) {
    va_list rest;
    va_start(rest, flags);
    void *target = flags & ~MREMAP_MAYMOVE ? va_arg(rest, void *) : NULL;
    va_end(rest);
    if (!is_watching())
        return NEXT(mremap)(start, size, new_size, flags, target);
    return moving_mremap(NEXT(mremap), start, size, new_size, flags, target, CALLER);
}

PAGE_HOOK(void *, shmat, (int id, const void *hint, int flags)) {
    return reach_kinds ? reach_shmat(NEXT(shmat), id, hint, flags, CALLER)
                       : NEXT(shmat)(id, hint, flags);
}

PAGE_HOOK(int, shmdt, (const void *start)) {
    return reach_kinds ? reach_shmdt(NEXT(shmdt), start, CALLER) : NEXT(shmdt)(start);
}

static int note_protected(int result, void *start, size_t size, int protection,
                          const void *caller) {
    if (result == 0 && reach_kinds)
        reach_after_mprotect(start, size, protection, caller);
    return result;
}

PAGE_HOOK(int, mprotect, (void *start, size_t size, int protection)) {
    keep(start, size);
    return note_protected(NEXT(mprotect)(start, size, protection), start, size, protection, CALLER);
}

PAGE_HOOK(int, pkey_mprotect, (void *start, size_t size, int protection, int key)) {
    keep(start, size);
    return note_protected(NEXT(pkey_mprotect)(start, size, protection, key), start, size,
                          protection, CALLER);
}

LIBC_HOOK(int, mlock, (const void *start, size_t size)) {
    keep(start, size);
    return NEXT(mlock)(start, size);
}

LIBC_HOOK(int, mlock2, (const void *start, size_t size, unsigned flags)) {
    keep(start, size);
    return NEXT(mlock2)(start, size, flags);
}

PAGE_HOOK(int, madvise, (void *start, size_t size, int advice)) {
    bool discards =
        advice == MADV_DONTNEED || advice == MADVISE_DONTNEED_LOCKED || advice == MADVISE_FREE;
    if ((discards || advice == MADV_REMOVE) && moving_tracks(start, size))
        return moving_madvise(NEXT(madvise), start, size, advice, CALLER);
    if (reach_kinds && (discards || advice == MADV_REMOVE) &&
        !(pager_may_cover(start) && pager_is_paged(start)))
        return reach_madvise(NEXT(madvise), start, size, advice, CALLER);
    if (!pager_may_cover(start) || (uintptr_t)start % page_size() != 0)
        return NEXT(madvise)(start, size, advice);
    if (discards) {
        if (pager_discard(start, round_up(size, page_size()), advice != MADVISE_FREE))
            return 0;
    } else if (advice == MADV_DONTFORK || advice == MADVISE_WIPEONFORK) {
        pager_keep_on_host(start, size);
    }
    bool populates = advice == MADVISE_POPULATE_READ || advice == MADVISE_POPULATE_WRITE;
    struct pager_hold hold = pager_hold(start, populates ? size : 0,
                                        advice == MADVISE_POPULATE_READ ? PAGER_READ : PAGER_WRITE);
    int result = NEXT(madvise)(start, size, advice);
    pager_release(hold);
    return result;
}
