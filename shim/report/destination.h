/* The report's file, which is only ever replaced whole. Never allocates; one caller at a time. */
#pragma once

#include "shim/report/json_writer.h"

/* Fixes a relative `pattern`, which must outlive every call, against the current directory. */
void destination_start(const char *pattern);

/* Gives a forked child a file of its own. */
void destination_forked(void);

/* Replaces the file with what `compose` writes. The first failure gives a warning. */
void destination_replace(void (*compose)(struct json_writer *out));
