/* What the shim knows of each executable graph, from its instantiation through every update. */
#pragma once

#include "shim/hooks/cuda/node_pointers.h"
#include "shim/hooks/cuda/operands.h"
#include "shim/hooks/cuda/replay.h"

struct executable {
    struct range key; /* the handle, as a range of one byte */
    enum cuda_graph_detail detail;
    /* NULL without the pager, or once an update could not be followed. */
    struct cuda_graph *graph;
    struct replay *replay;
    bool has_unmarked_launch; /* the last one has no event behind it */
    void *unmarked_stream;    /* that one's */
    bool is_ahead; /* `graph` has an update that the driver refused: it must be replayed */
    bool has_stale_forecast;
    struct graph_forecast forecast;
};

/* The caller has a claim on the handle. NULL for one that the shim does not know. */
struct executable *executable_find(const void *handle);

/* Why it cannot be replayed in this context, to follow "because of"; or NULL. Inside the scope. */
const char *executable_prepare_replay(struct executable *executable,
                                      const struct gpu_context *context);

/* The rest take their own claims. `source` is NULL for a graph that could not be read. */

/* Around an instantiation. The second passes its status on. */
struct cuda_graph *executable_read(void *graph, uint64_t flags);
int executable_add(int status, void *const *handle, struct cuda_graph *source, uint64_t flags);

/* Around an update from a graph: of a child, or with a NULL `node` of the whole. */
struct cuda_graph *executable_read_update(void *handle, void *graph);
int executable_update(int status, void *handle, void *node, struct cuda_graph *source,
                      bool is_overruled);

/* The driver also refuses to move an operand between a frame on the card and one on the host. These
 * are true if nothing else speaks against a refused update, which then counts as made: the
 * executable is replayed from now on. The first try is only for one that is replayed already. */
bool executable_overrule_node(void *handle, void *node, const struct cuda_any_node *parameters,
                              bool is_first_try);
bool executable_overrule_graph(void *handle, void *node, struct cuda_graph *source,
                               bool is_first_try);

/* Gives the status of an update, and sets `is_overruled`. `overruling` may use `is_first_try`. */
#define TRY_UPDATE(call, holding, overruling)                                                      \
    ({                                                                                             \
        int answer = call;                                                                         \
        bool is_first_try = true;                                                                  \
        if (!(is_overruled = may_be_about_operands(answer) && (overruling))) {                     \
            answer = AGAIN_WHILE_MAPPED(answer, holding, call);                                    \
            is_first_try = false;                                                                  \
            is_overruled = may_be_about_operands(answer) && (overruling);                          \
        }                                                                                          \
        is_overruled ? GPU_OK : answer;                                                            \
    })

/* `blames_parameters` is asked after a refusal. */
#define UPDATE_FROM(graph, handle, node, call, blames_parameters)                                  \
    ({                                                                                             \
        bool is_overruled;                                                                         \
        struct cuda_graph *source = executable_read_update(handle, graph);                         \
        int updated = TRY_UPDATE(                                                                  \
            call, (blames_parameters) && operands_hold_graph(&hold, source),                       \
            (blames_parameters) && executable_overrule_graph(handle, node, source, is_first_try)); \
        executable_update(updated, handle, node, source, is_overruled);                            \
    })

/* After the driver has done the same. */
void executable_set_node(void *handle, void *node, const struct cuda_any_node *parameters);
void executable_enable_node(void *handle, void *node, bool is_enabled);

/* From now on, an executable may own objects that its launches use. */
void executables_note_user_object(void);
/* While memory is paged, has plain work claim its stream from now on. */
void executables_expect_replays(void);
/* Before it is destroyed. False if it must not be, as a replay may still be using what it owns. */
bool executable_forget(void *handle);
