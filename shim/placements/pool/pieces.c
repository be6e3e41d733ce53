#include "shim/placements/pool/pieces.h"

#include "shim/base/slab.h"

static struct slab segment_records = SLAB_OF(struct segment);
static struct slab piece_records = SLAB_OF(struct piece);

struct segment *pieces_add_segment(struct arena *arena, struct paged *paged, struct range range) {
    struct segment *segment = slab_take(&segment_records);
    struct piece *piece = segment ? slab_take(&piece_records) : NULL;
    if (!piece) {
        if (segment)
            slab_give(&segment_records, segment);
        return NULL;
    }
    *segment =
        (struct segment){range, paged, arena, .first = piece, .number = arena->segments_made++};
    *piece = (struct piece){range.base, range.size, .segment = segment};
    list_append(&arena->segments, &segment->link);
    list_append(&arena->free_pieces, &piece->link);
    arena->bytes += range.size;
    return segment;
}

static bool is_usable(const struct piece *piece, const struct free_queue *queue) {
    return piece && piece->link.list &&
           (piece->freed.queue == queue || !order_waits_in(piece->freed));
}

/* The bytes from this piece on that `queue`'s stream may have. */
static size_t run_from(const struct piece *piece, const struct free_queue *queue) {
    size_t size = 0;
    for (; is_usable(piece, queue); piece = piece->above)
        size += piece->size;
    return size;
}

bool pieces_are_idle(const struct segment *segment) {
    return run_from(segment->first, NULL) == segment->range.size;
}

/* At most one stream has unfinished frees in the two. */
static void join_above(struct piece *piece) {
    struct piece *above = piece->above;
    if (order_waits_in(above->freed) &&
        (!order_waits_in(piece->freed) || above->freed.number > piece->freed.number))
        piece->freed = above->freed;
    piece->size += above->size;
    piece->above = above->above;
    if (piece->above)
        piece->above->below = piece;
    list_remove(&above->link);
    slab_give(&piece_records, above);
}

void pieces_remove_segment(struct segment *segment) {
    while (segment->first->above)
        join_above(segment->first);
    list_remove(&segment->first->link);
    slab_give(&piece_records, segment->first);
    segment->arena->bytes -= segment->range.size;
    list_remove(&segment->link);
    slab_give(&segment_records, segment);
}

static bool split(struct piece *piece, size_t size) {
    struct piece *rest = slab_take(&piece_records);
    if (!rest)
        return false;
    *rest = (struct piece){piece->base + size, piece->size - size,   piece->segment, piece,
                           piece->above,       .freed = piece->freed};
    if (rest->above)
        rest->above->below = rest;
    piece->above = rest;
    piece->size = size;
    list_append(&piece->segment->arena->free_pieces, &rest->link);
    return true;
}

static bool comes_before(const struct piece *one, const struct piece *other) {
    return one->segment == other->segment ? one->base < other->base
                                          : one->segment->number < other->segment->number;
}

static struct piece *best_fit(const struct arena *arena, size_t size,
                              const struct free_queue *queue) {
    struct piece *best = NULL;
    size_t least = 0;
    for (struct link *link = arena->free_pieces.first; link; link = link->next) {
        struct piece *piece = CONTAINER(link, struct piece, link);
        size_t run = is_usable(piece->below, queue) ? 0 : run_from(piece, queue);
        if (run >= size && (!best || run < least || (run == least && comes_before(piece, best)))) {
            best = piece;
            least = run;
        }
    }
    return best;
}

struct piece *pieces_take(struct arena *arena, size_t size, const struct free_queue *queue) {
    struct piece *piece = best_fit(arena, size, queue), *last = piece;
    if (!piece)
        return NULL;
    uintptr_t end = piece->base + size;
    while (last->base + last->size < end)
        last = last->above;
    if (last->base + last->size > end && !split(last, end - last->base))
        return NULL;
    while (piece->size < size)
        join_above(piece);
    list_remove(&piece->link);
    piece->segment->live_bytes += size;
    return piece;
}

/* Idle bytes stay apart from queued ones, which other streams could not have. */
static bool are_alike(const struct piece *one, const struct piece *other) {
    return other && other->link.list && order_waits_in(one->freed) == order_waits_in(other->freed);
}

void pieces_give(struct piece *piece) {
    piece->segment->live_bytes -= piece->size;
    list_append(&piece->segment->arena->free_pieces, &piece->link);
    if (are_alike(piece, piece->above))
        join_above(piece);
    if (are_alike(piece, piece->below))
        join_above(piece->below);
}
