/* What the shim knows of each executable graph, from its instantiation through every update. */
#pragma once

#include "shim/hooks/cuda/node_pointers.h"
#include "shim/hooks/cuda/replay.h"

struct executable {
    struct range key; /* the handle, as a range of one byte */
    enum cuda_graph_detail detail;
    /* NULL without the pager, or once an update could not be followed. */
    struct cuda_graph *graph;
    struct replay *replay;
    bool has_unmarked_launch; /* the last one has no event behind it */
    bool has_stale_forecast;
    struct graph_forecast forecast;
};

/* The caller has a claim on the handle. NULL for one that the shim does not know. */
struct executable *executable_find(const void *handle);

/* The rest take their own claims. `source` is NULL for a graph that could not be read. */

/* Around an instantiation. The second passes its status on. */
struct cuda_graph *executable_read(void *graph, uint64_t flags);
int executable_add(int status, void *const *handle, struct cuda_graph *source, uint64_t flags);

/* Around an update from a graph: of a child, or with a NULL `node` of the whole. */
struct cuda_graph *executable_read_update(void *handle, void *graph);
int executable_update(int status, void *handle, void *node, struct cuda_graph *source);

#define UPDATE_FROM(graph, handle, node, call)                                                     \
    ({                                                                                             \
        struct cuda_graph *source = executable_read_update(handle, graph);                         \
        executable_update(call, handle, node, source);                                             \
    })

/* After the driver has done the same. */
void executable_set_node(void *handle, void *node, const struct cuda_any_node *parameters);
void executable_enable_node(void *handle, void *node, bool is_enabled);

/* From now on, an executable may own objects that its launches use. */
void executables_note_user_object(void);
/* Before it is destroyed. False if it must not be, as a replay may still be using what it owns. */
bool executable_forget(void *handle);
