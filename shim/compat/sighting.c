#include "shim/compat/sighting.h"

#include <string.h>

#include "policy/glob.h"
#include "shim/base/loader.h"

enum { MAX_GLOB = 96 };

static bool is_digit(char character) {
    return character >= '0' && character <= '9';
}

/* The Itanium ABI writes each part of a name after its length, and several between N and E. */
static bool read_function(char *function, const char *mangled) {
    const char *at = mangled + strlen("_Z");
    bool is_nested = *at == 'N';
    size_t used = 0;
    at += is_nested;
    do {
        size_t length = 0;
        at += *at == 'L';
        while (is_digit(*at) && length < SIGHTING_MAX_FUNCTION)
            length = length * 10 + (size_t)(*at++ - '0');
        if (length == 0 || used + length + sizeof "::" > SIGHTING_MAX_FUNCTION ||
            strnlen(at, length) < length)
            return false;
        if (!starts_with(at, "_GLOBAL__N_")) {
            char *end = used ? stpcpy(function + used, "::") : function;
            used = (size_t)((char *)mempcpy(end, at, length) - function);
        }
        at += length;
    } while (is_nested && (is_digit(*at) || *at == 'L'));
    function[used] = '\0';
    return true;
}

void sighting_take(struct sighting *kernel, const char *name) {
    size_t length = strlen(name);
    kernel->name = name;
    kernel->is_mangled = starts_with(name, "_Z");
    if (!kernel->is_mangled && length < sizeof kernel->function)
        memcpy(kernel->function, name, length + 1);
    else if (!kernel->is_mangled || !read_function(kernel->function, name))
        *kernel->function = '\0';
    stack_read(&kernel->stack, NULL);
    kernel->launcher = stack_requester(&kernel->stack) ?: "";
}

bool matches_any(const char *text, const char *globs) {
    for (size_t length; *globs; globs += length + (globs[length] == ' ')) {
        char glob[MAX_GLOB] = "";
        length = strcspn(globs, " ");
        if (length > 0 && length < sizeof glob &&
            glob_matches_file(memcpy(glob, globs, length), file_name(text)))
            return true;
    }
    return false;
}

bool sighting_stack_has(const struct sighting *kernel, const char *globs) {
    for (size_t i = 0; i < kernel->stack.count; i++) {
        if (matches_any(kernel->stack.libraries[i], globs))
            return true;
    }
    return false;
}

bool sighting_is_cub(const struct sighting *kernel) {
    /* A batched copy reads its buffers' addresses from device memory. */
    return matches_any(kernel->function, "cub::* thrust::* at_cuda_detail::cub::*") &&
           !matches_any(kernel->function, "*Batch*");
}
