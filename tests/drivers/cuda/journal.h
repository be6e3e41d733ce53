/* The call log. Nothing here allocates or takes a lock. */
#pragma once

#include <stddef.h>

__attribute__((format(printf, 1, 2))) void journal(const char *format, ...);
/* A breach of the driver's contract that a real driver might answer with a hang or corruption. */
__attribute__((format(printf, 1, 2))) void violation(const char *format, ...);
size_t violation_count(void);
