#include "shim/compat/unseen.h"

#include "shim/base/exports.h"
#include "shim/base/loader.h"
#include "shim/base/log.h"
#include "shim/compat/hooks.h"
#include "shim/compat/kernels.h"
#include "shim/pager/pager.h"
#include "shim/routing/process.h"

static const char *const engines[] = {"libnvoptix.so", "libnvcuvid.so", "libnvidia-encode.so",
                                      NULL};

THREAD_LOCAL bool unseen_has_new_libraries;

static void expect_unseen_work(const char *library) {
    if (!process_routes() || !pager_is_enabled())
        return;
    struct scope scope = scope_enter();
    if (!atomic_exchange(&kernels_are_all_unknown, true))
        log_debug("no kernel is known from now on: %s reaches GPU memory unseen", library);
    pager_stop_overlapping();
    scope_leave(scope);
}

/* By who links it, as the driver may load one for itself in a program that never uses it. */
static void find_linked_engine(const struct link_map *map, void *found) {
    const char *names = exports_table(map, DT_STRTAB);
    if (!names || file_is_one_of(map->l_name, engines))
        return;
    for (const Elf64_Dyn *entry = map->l_ld; entry->d_tag != DT_NULL; entry++) {
        for (const char *const *engine = engines; entry->d_tag == DT_NEEDED && *engine; engine++) {
            if (starts_with(file_name(names + entry->d_un.d_val), *engine))
                *(const char **)found = *engine;
        }
    }
}

__attribute__((constructor)) void unseen_check_libraries(void) {
    const char *engine = NULL;
    if (inside_shim())
        return;
    unseen_has_new_libraries = false;
    if (process_routes() && pager_is_enabled())
        exports_each(find_linked_engine, &engine);
    if (engine)
        expect_unseen_work(engine);
}

static bool is_driver(const void *address) {
    struct loaded_object object;
    return loader_object_at(address, &object) && starts_with(file_name(object.path), "libcuda.so");
}

void unseen_note_dlopen(const char *path, const void *caller) {
    if (!path || inside_shim() || is_driver(caller))
        return;
    unseen_check_new_libraries();
    unseen_has_new_libraries = true;
    if (file_is_one_of(path, engines))
        expect_unseen_work(file_name(path));
}

/* PyTorch links cuFile without using it, so here only a call counts. */
// clang-format off
#define CUFILE_CALLS(ROW)                                                                          \
    ROW(cuFileRead) ROW(cuFileWrite) ROW(cuFileReadAsync) ROW(cuFileWriteAsync)                    \
    ROW(cuFileReadv) ROW(cuFileWritev) ROW(cuFileBufRegister) ROW(cuFileBatchIOSubmit)
// clang-format on

/* Each argument takes one word, and so does each result: a count, or a pair of error codes. */
typedef uintptr_t word;
#define DEFINE_HOOK(name)                                                                          \
    OPTIONAL_HOOK(word, name, #name, (word a, word b, word c, word d, word e, word f, word g)) {   \
        __auto_type real = OPTIONAL_REAL(name);                                                    \
        if (!real)                                                                                 \
            return (word)-1;                                                                       \
        expect_unseen_work("cuFile");                                                              \
        return real(a, b, c, d, e, f, g);                                                          \
    }
CUFILE_CALLS(DEFINE_HOOK)

bool unseen_hook_named(const char *name, struct optional_hook *hook) {
    CUFILE_CALLS(MATCH_OPTIONAL_HOOK)
    return false;
}
