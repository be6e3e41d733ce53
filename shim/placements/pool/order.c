#include "shim/placements/pool/order.h"

#include <stdatomic.h>

#include "shim/base/list.h"
#include "shim/base/scope.h"
#include "shim/base/slab.h"
#include "shim/gpu/endings.h"
#include "shim/placements/captures.h"

/* A record whose frees have finished serves another stream. Numbers only grow, so the points that
 * still name it stay finished. */
struct free_queue {
    struct link link;
    struct gpu_context context;
    void *stream;    /* NULL once it is destroyed */
    unsigned thread; /* for a per-thread stream */
    uint64_t latest, marked, finished;
    void *mark, *barrier;
    bool is_stuck;
};

static struct list queues, spare_queues;
static struct slab records = SLAB_OF(struct free_queue);
static uint64_t frees;
static atomic_bool has_blocking_streams;

#define EACH_QUEUE(queue)                                                                          \
    for (struct free_queue * (queue) = queue_of(queues.first), *following;                         \
         (queue) && (following = queue_of((queue)->link.next), true); (queue) = following)

static struct free_queue *queue_of(struct link *link) {
    return link ? CONTAINER(link, struct free_queue, link) : NULL;
}

/* Not pthread_self, which a later thread can inherit while this one's work still runs. */
static unsigned thread_of(const void *stream) {
    static atomic_uint threads;
    static THREAD_LOCAL unsigned own;
    if (stream != GPU_PER_THREAD_STREAM)
        return 0;
    has_blocking_streams = true;
    return own ?: (own = ++threads);
}

static struct free_queue *find(const struct gpu_context *context, void *stream) {
    unsigned thread = thread_of(stream);
    EACH_QUEUE(queue) {
        if (queue->stream == stream && queue->thread == thread &&
            gpu_same_context(&queue->context, context))
            return queue;
    }
    return NULL;
}

const struct free_queue *order_queue_of(const struct gpu_context *context, void *stream) {
    return find(context, stream);
}

static struct free_queue *open_queue(const struct gpu_context *context, void *stream) {
    struct free_queue *queue = queue_of(spare_queues.last) ?: slab_take(&records);
    if (queue) {
        queue->context = *context;
        queue->stream = stream;
        queue->thread = thread_of(stream);
        list_append(&queues, &queue->link);
    }
    return queue;
}

static void retire(struct free_queue *queue) {
    list_remove(&queue->link);
    *queue = (struct free_queue){.finished = queue->latest};
    list_append(&spare_queues, &queue->link);
}

/* A free on the legacy stream orders the blocking streams' later work after their earlier work. */
static bool put_barrier(struct free_queue *queue) {
    const struct gpu_vendor *vendor = queue->context.vendor;
    struct gpu_saved saved;
    if (vendor->enter(&queue->context, &saved) != GPU_OK)
        return false;
    int status = queue->barrier ? vendor->paging->record_event(queue->barrier, queue->stream)
                                : vendor->mark(queue->stream, &queue->barrier);
    vendor->leave(&saved);
    return status == GPU_OK;
}

bool order_free(const struct gpu_context *context, void *stream, struct free_point *point) {
    struct free_queue *queue = find(context, stream) ?: open_queue(context, stream);
    if (!queue)
        return false;
    /* Without the barrier, not even this stream may have the bytes at once. */
    if (stream == GPU_LEGACY_STREAM && has_blocking_streams && !put_barrier(queue))
        queue->stream = NULL;
    queue->latest = ++frees;
    *point = (struct free_point){queue, queue->latest};
    return true;
}

const struct free_queue *order_waits_in(struct free_point point) {
    return point.queue && point.number > point.queue->finished ? point.queue : NULL;
}

uint64_t order_latest(void) {
    return frees;
}

/* An event on the legacy stream would make blocking streams wait for each other. So that stream,
 * like one that this thread cannot name, is followed through its whole context. */
static int record(const struct free_queue *queue, void *event) {
    const struct gpu_paging *driver = queue->context.vendor->paging;
    bool is_named = queue->stream && queue->stream != GPU_LEGACY_STREAM &&
                    queue->thread == thread_of(queue->stream);
    return is_named ? driver->record_event(event, queue->stream)
                    : driver->record_context(event, queue->context.handle);
}

/* Any stream can join a capture at any moment, so none is marked beside one. */
static bool put_mark(struct free_queue *queue) {
    const struct gpu_vendor *vendor = queue->context.vendor;
    void *event;
    if (!captures_hold_off())
        return false;
    int status = PERSIST(vendor->paging->create_event(&event, false));
    if (status == GPU_OK && (status = PERSIST(record(queue, event))) != GPU_OK)
        vendor->drop_mark(event);
    captures_allow();
    queue->is_stuck = status != GPU_OK;
    if (status != GPU_OK)
        return false;
    if (queue->mark)
        vendor->drop_mark(queue->mark);
    queue->mark = event;
    queue->marked = queue->latest;
    return true;
}

static bool passes_mark(struct free_queue *queue) {
    const struct gpu_vendor *vendor = queue->context.vendor;
    int status = vendor->query_mark(queue->mark);
    if (status != GPU_OK && status != GPU_NOT_READY)
        status = vendor->query_mark(queue->mark);
    queue->is_stuck |= status != GPU_OK && status != GPU_NOT_READY;
    if (status != GPU_OK)
        return false;
    vendor->drop_mark(queue->mark);
    queue->mark = NULL;
    queue->finished = queue->marked;
    queue->is_stuck = false;
    return true;
}

static void poll_queue(struct free_queue *queue, uint64_t latest, struct order_news *news) {
    const struct gpu_vendor *vendor = queue->context.vendor;
    struct gpu_saved saved;
    if (PERSIST(vendor->enter(&queue->context, &saved)) != GPU_OK)
        return;
    news->has_finished |= queue->mark && passes_mark(queue);
    if (!queue->mark && queue->finished < queue->latest && queue->finished < latest)
        news->has_recorded |= put_mark(queue);
    if (queue->finished == queue->latest) {
        if (queue->barrier)
            vendor->drop_mark(queue->barrier);
        retire(queue);
    } else if (queue->finished < latest && !queue->is_stuck) {
        news->is_worth_waiting |= queue->mark || !captures_on_this_thread();
    }
    vendor->leave(&saved);
}

struct order_news order_poll(const struct free_queue *skipped, uint64_t latest) {
    struct order_news news = {0};
    EACH_QUEUE(queue) {
        if (queue != skipped && !ending_is_under_way(queue->context.handle))
            poll_queue(queue, latest, &news);
    }
    return news;
}

void order_give_up(void) {
    EACH_QUEUE(queue) {
        queue->is_stuck = true;
    }
}

void order_note_blocking_stream(void) {
    /* Launches call this, and a store would pass the line from thread to thread. */
    if (!has_blocking_streams)
        has_blocking_streams = true;
}

void order_close_stream(void *stream) {
    EACH_QUEUE(queue) {
        struct gpu_saved saved;
        if (queue->stream != stream)
            continue;
        if (queue->marked < queue->latest && !ending_is_under_way(queue->context.handle) &&
            queue->context.vendor->enter(&queue->context, &saved) == GPU_OK) {
            put_mark(queue);
            queue->context.vendor->leave(&saved);
        }
        queue->stream = NULL;
    }
}

void order_forget_context(const struct gpu_context *context) {
    EACH_QUEUE(queue) {
        if (gpu_same_context(&queue->context, context))
            retire(queue);
    }
}
