#include "shim/placements/captures.h"

#include <pthread.h>

#include "shim/base/clock.h"
#include "shim/base/list.h"
#include "shim/base/lock.h"
#include "shim/base/slab.h"

struct capture {
    struct link link;
    struct gpu_context context;
    void *stream;
    pthread_t thread;
};

static struct list captures;
static struct slab records = SLAB_OF(struct capture);
static pthread_rwlock_t beginning = PTHREAD_RWLOCK_INITIALIZER;

static struct capture *capture_of(struct link *link) {
    return link ? CONTAINER(link, struct capture, link) : NULL;
}

void captures_begin(const struct gpu_context *context, void *stream) {
    /* A wait for a context lasts as long as its kernels, which may be waiting for this thread. */
    uint64_t start = clock_nanoseconds();
    bool is_alone;
    while (!(is_alone = pthread_rwlock_trywrlock(&beginning) == 0) && clock_wait_on(start))
        continue;
    lock(LOCK_CAPTURES);
    struct capture *capture = slab_take(&records);
    if (capture) {
        *capture =
            (struct capture){.context = *context, .stream = stream, .thread = pthread_self()};
        list_append(&captures, &capture->link);
    }
    unlock(LOCK_CAPTURES);
    if (is_alone)
        pthread_rwlock_unlock(&beginning);
}

static void drop(struct capture *capture) {
    list_remove(&capture->link);
    slab_give(&records, capture);
}

static bool is_on(const struct capture *capture, void *stream) {
    return capture->stream == stream &&
           (stream != GPU_PER_THREAD_STREAM || pthread_equal(capture->thread, pthread_self()));
}

void captures_end(void *stream) {
    lock(LOCK_CAPTURES);
    for (struct capture *it = capture_of(captures.last); it; it = capture_of(it->link.previous)) {
        if (is_on(it, stream)) {
            drop(it);
            break;
        }
    }
    unlock(LOCK_CAPTURES);
}

void captures_forget_context(const struct gpu_context *context) {
    lock(LOCK_CAPTURES);
    for (struct capture *it = capture_of(captures.first), *next; it; it = next) {
        next = capture_of(it->link.next);
        if (gpu_same_context(&it->context, context))
            drop(it);
    }
    unlock(LOCK_CAPTURES);
}

bool captures_any(void) {
    return !list_is_empty(&captures);
}

size_t captures_count(void) {
    return __atomic_load_n(&captures.length, __ATOMIC_ACQUIRE);
}

size_t captures_count_on(void *stream) {
    size_t count = 0;
    lock(LOCK_CAPTURES);
    for (struct capture *it = capture_of(captures.first); it; it = capture_of(it->link.next))
        count += is_on(it, stream);
    unlock(LOCK_CAPTURES);
    return count;
}

bool captures_on_this_thread(void) {
    if (!captures_any())
        return false;
    lock(LOCK_CAPTURES);
    struct capture *capture = capture_of(captures.first);
    while (capture && !pthread_equal(capture->thread, pthread_self()))
        capture = capture_of(capture->link.next);
    unlock(LOCK_CAPTURES);
    return capture != NULL;
}

bool captures_hold_off(void) {
    pthread_rwlock_rdlock(&beginning);
    if (!captures_any())
        return true;
    captures_allow();
    return false;
}

void captures_allow(void) {
    pthread_rwlock_unlock(&beginning);
}

int captures_wait_for_context(const struct gpu_context *context) {
    bool has_none = captures_hold_off();
    int (*wait)(void) =
        has_none ? context->vendor->wait_for_context : context->vendor->wait_beside_capture;
    struct gpu_saved saved;
    int status = wait ? context->vendor->enter(context, &saved) : GPU_NOT_READY;
    if (status == GPU_OK) {
        status = wait();
        context->vendor->leave(&saved);
    }
    if (has_none)
        captures_allow();
    return status;
}

int captures_ask_mark(const struct gpu_vendor *vendor, void *mark, bool wait) {
    if (vendor->marks_spoil_captures && !captures_hold_off())
        return GPU_NOT_SUPPORTED;
    int status = wait ? vendor->wait_for_mark(mark) : vendor->query_mark(mark);
    if (vendor->marks_spoil_captures)
        captures_allow();
    return status;
}
