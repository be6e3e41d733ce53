#include "shim/base/loader.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>

#include "shim/base/pages.h"

#if defined(__x86_64__)
#define FIRST_GLIBC "GLIBC_2.2.5"
#elif defined(__aarch64__)
#define FIRST_GLIBC "GLIBC_2.17"
#else
#error "mmshim runs on x86-64 and aarch64"
#endif

dlsym_function *loader_dlsym(void) {
    static dlsym_function *_Atomic real;
    /* Every glibc has the first version, and a miss would call malloc. */
    if (!real)
        real = (dlsym_function *)dlvsym(RTLD_NEXT, "dlsym", FIRST_GLIBC);
    return real;
}

void *loader_symbol(void *handle, const char *name) {
    void *symbol = loader_dlsym()(handle, name);
    if (!symbol)
        dlerror();
    return symbol;
}

const char *file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool file_is_one_of(const char *path, const char *const *prefixes) {
    const char *name = file_name(path);
    while (*prefixes && !starts_with(name, *prefixes))
        prefixes++;
    return *prefixes != NULL;
}

struct search {
    const char *prefix, *path;
};

static int match_object(struct dl_phdr_info *object, size_t size, void *pointer) {
    (void)size;
    struct search *search = pointer;
    if (!starts_with(file_name(object->dlpi_name), search->prefix))
        return 0;
    search->path = object->dlpi_name;
    return 1;
}

void *loader_find(const char *prefix) {
    struct search search = {prefix, NULL};
    dl_iterate_phdr(match_object, &search);
    return search.path ? dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

/* glibc 2.35's _dl_find_object. It takes no lock, whereas a thread that is listing the libraries
 * holds one, and may be waiting for this thread: threadpoolctl does so for Python's GIL. */
struct found_object {
    unsigned long long flags;
    void *start, *end;
    struct link_map *map;
    void *unused[16];
};
extern int find_object(const void *address, struct found_object *found) __asm__("_dl_find_object")
    __attribute__((weak));

struct object_search {
    const void *address;
    struct loaded_object *object;
};

static int match_address(struct dl_phdr_info *listed, size_t size, void *pointer) {
    (void)size;
    const struct object_search *search = pointer;
    struct loaded_object *object = search->object;
    *object = (struct loaded_object){.start = UINTPTR_MAX, .path = listed->dlpi_name};
    for (int i = 0; i < listed->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &listed->dlpi_phdr[i];
        uintptr_t start = listed->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD) {
            object->start = LESSER(object->start, start);
            object->end = GREATER(object->end, start + segment->p_memsz);
        }
    }
    return object->start < object->end && loader_object_holds(object, search->address);
}

bool loader_object_at(const void *address, struct loaded_object *object) {
    struct found_object found;
    if (!find_object) {
        if (!dl_iterate_phdr(match_address, &(struct object_search){address, object}))
            return false;
    } else if (find_object(address, &found) == 0) {
        *object =
            (struct loaded_object){(uintptr_t)found.start, (uintptr_t)found.end, found.map->l_name};
    } else {
        return false;
    }
    if (!*object->path)
        object->path = program_invocation_name;
    return true;
}

bool loader_same_object(const void *one, const void *other) {
    struct loaded_object object;
    return loader_object_at(one, &object) && loader_object_holds(&object, other);
}

const struct link_map *loader_map_at(const void *address) {
    Dl_info info;
    void *map = NULL;
    return dladdr1(address, &info, &map, RTLD_DL_LINKMAP) ? map : NULL;
}

void *loader_symbol_beside(const void *address, const char *name) {
    const struct link_map *map = loader_map_at(address);
    void *handle = map && *map->l_name ? dlopen(map->l_name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!handle)
        return NULL;
    void *symbol = loader_symbol(handle, name);
    dlclose(handle);
    return symbol && loader_map_at(symbol) != loader_map_at(loader_map_at) ? symbol : NULL;
}

bool loader_precedes_shim(const void *address) {
    const struct link_map *wanted = loader_map_at(address), *map = loader_map_at(loader_map_at);
    while (map && map->l_prev != wanted)
        map = map->l_prev;
    return wanted && map;
}
