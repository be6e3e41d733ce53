/* Carries a launch's inputs over to its graph node, which runs outside the call that named them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "shim/compat/kernels.h"

struct pointer_list {
    size_t count;
    const uintptr_t *addresses;
    bool *are_inputs;
};

/* For every launch of the kernel that may be part of a capture. */
void captured_inputs_note(const struct kernel *kernel, struct pointer_list pointers);
/* For such a launch whose kernel or pointers cannot be read. No node has inputs from then on. */
void captured_inputs_give_up(void);

/* Marks the pointers that were inputs in every noted launch of the kernel that had them, if one of
 * those launches had this node's pointers in this order. */
void captured_inputs_recall(const struct kernel *kernel, struct pointer_list pointers);
