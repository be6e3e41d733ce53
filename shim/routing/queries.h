/* The answers that the shim changes when a program asks about memory. */
#pragma once

#include "shim/placements/block.h"

/* Applies `advertise` to what the driver said, where cached blocks are free. Either may be NULL. */
void queries_advertise(const struct gpu_context *context, size_t *unused, size_t *total);

/* Whether this lies in a pool's segment or in a slab, be it in a block or between them. */
bool queries_is_suballocated(uintptr_t address);

/* The address to ask the driver about: it still knows freed memory, and a block's spare bytes. */
uintptr_t queries_as_program_sees(uintptr_t address);

/* A copy of the block at `address`, if the shim made it or pinned it. */
bool queries_routed_block(uintptr_t address, struct block *block);

/* Makes a call that asks about `address`, at a moment when its block is not being moved: to the
 * driver, such a block does not exist. Outside the scope. */
int queries_ask_driver(const struct block *block, uintptr_t address, int (*call)(void *),
                       void *question);

/* Whether this block is described as plain device memory: a paged one, or by `pointer_type`. */
bool queries_poses_as_device(const struct block *block);

/* Whether another process can open this routed device block by an IPC handle. */
bool queries_can_export(const struct block *block);
/* True, with a message, if a library wants to export a block that the CPU may touch. The program
 * has not asked for that, and would end at its next touch. Inside the scope. */
bool queries_keeps_for_cpu(const struct block *block);

/* True, with a message, if the block is one that cannot be exported. */
bool queries_refuses_export(uintptr_t address);
void queries_tell_no_export(const struct block *block);
/* For a kind of block that can be. */
void queries_tell_failed_export(const struct block *block, const char *obstacle, int status);

/* Passes on the status of a stream's wait for, or write of, a value, and explains a refusal. */
int queries_check_stream_value(uintptr_t address, int status);
