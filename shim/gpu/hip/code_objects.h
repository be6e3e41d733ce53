/* Which XNACK mode a program's GPU code was built for. Never allocates. */
#pragma once

#include "shim/gpu/hip/topology.h"

/* Bits of a set. Code that runs in both modes, or on none of these GPUs, needs nothing. */
enum code_need { CODE_NEEDS_XNACK_OFF = 1, CODE_NEEDS_XNACK_ON = 2, CODE_COMPRESSED = 4 };

/* 0 also for a script, or a file that cannot be read. */
unsigned code_needs_of_file(const char *path, const struct kfd_topology *topology);

/* For the argument of __hipRegisterFatBinary. */
unsigned code_needs_of_fat_binary(const void *wrapper, const struct kfd_topology *topology);
