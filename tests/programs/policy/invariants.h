/* What must hold for any text at all. A breach ends the process. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "policy/policy.h"
#include "policy/span.h"

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0                                                                         \
                 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))

/* Reads a file's bytes, beneath `variables`, into `policy`; true when it is a good policy. */
bool load_checked(struct policy *policy, struct span bytes, char *const *variables);
