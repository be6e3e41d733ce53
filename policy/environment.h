/* Reads the MMSHIM_* variables into a layer. */
#pragma once

#include "policy/loader.h"

/* Variables that say where the files are; NULL when unset or empty. */
struct locations {
    const char *config, *config_home, *home;
};

/* One pass over `variables`, which is like `environ` and may be NULL. */
struct locations environment_read(struct loader *loader, char *const *variables);
