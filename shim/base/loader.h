/* The dynamic loader, from beneath our own dlsym hook. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef void *dlsym_function(void *handle, const char *name);

dlsym_function *loader_dlsym(void);

/* As dlsym with the shim as the caller. A miss leaves no dlerror behind. */
void *loader_symbol(void *handle, const char *name);

/* A lasting handle on the loaded library whose file name starts with `prefix`, however it was
 * opened; NULL when there is none. Loads nothing. */
void *loader_find(const char *prefix);

struct loaded_object {
    uintptr_t start, end;
    const char *path;
};

/* The library or executable that holds `address`. Safe inside malloc, unlike dladdr. */
bool loader_object_at(const void *address, struct loaded_object *object);

static inline bool loader_object_holds(const struct loaded_object *object, const void *address) {
    return (uintptr_t)address - object->start < object->end - object->start;
}

bool loader_same_object(const void *one, const void *other);

/* NULL outside every object. */
const struct link_map *loader_map_at(const void *address);

/* What the library that holds `address` finds among itself and its dependencies, unless that is
 * the shim's own export. Clears dlerror. */
void *loader_symbol_beside(const void *address, const char *name);

/* Whether the object that holds `address` was loaded ahead of the shim. */
bool loader_precedes_shim(const void *address);

const char *file_name(const char *path);
bool starts_with(const char *text, const char *prefix);
/* Whether the file's name starts with one of `prefixes`, which end with NULL. */
bool file_is_one_of(const char *path, const char *const *prefixes);
