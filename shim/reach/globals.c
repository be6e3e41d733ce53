#include "shim/reach/globals.h"

#include <link.h>
#include <string.h>

#include "shim/base/loader.h"
#include "shim/base/program.h"
#include "shim/base/scope.h"
#include "shim/base/stack.h"
#include "shim/reach/regions.h"

static _Atomic uint64_t openings = 1, openings_seen;
static atomic_bool has_looked;
static THREAD_LOCAL bool is_opening;

void globals_expect_new(void) {
    openings++;
    reach_changes++;
}

void reach_before_dlopen(void) {
    is_opening = true;
    globals_expect_new();
}

void reach_after_dlopen(void) {
    if (__builtin_expect(is_opening, 0)) {
        globals_expect_new();
        is_opening = false;
    }
}

/* The vendors' libraries hold gigabytes of GPU code as constants. glibc unloads its converters
 * where no hook sees it. */
static bool is_left_alone(const char *path) {
    static const char *const system_parts[] = {
        "ld-linux",     "ld-2.",    "linux-vdso",   "libmmshim.", "libcudart",  "libcublas",
        "libcudnn",     "libcufft", "libcufile",    "libcupti",   "libcurand",  "libcusolver",
        "libcusparse",  "libnccl",  "libnvJitLink", "libnvrtc",   "libnvshmem", "libMIOpen",
        "libhipblas",   "librccl",  "librocblas",   "librocfft",  "librocrand", "librocsolver",
        "librocsparse", NULL};
    /* Any other name with an underscore is a user's, like libcublas_wrappers.so. */
    static const char *const families[] = {"libnss_", "libcudnn_", "libcufile_", "libnvshmem_",
                                           NULL};
    bool has_underscore = strchr(file_name(path), '_');
    return stack_is_driver(path) ||
           file_is_one_of(path, has_underscore ? families : system_parts) ||
           strstr(path, "/gconv/");
}

/* The header table is an object's identity: `maker` of its regions. */
static bool is_known(const struct dl_phdr_info *object, uintptr_t address) {
    struct region region;
    return regions_copy_from(address, &region) && region.range.base <= address &&
           region.kind == REGION_GLOBALS && region.maker == object->dlpi_phdr;
}

static void claim(const struct dl_phdr_info *object, uintptr_t start, uintptr_t end) {
    if (start < end && !(is_known(object, start) && is_known(object, end - 1)))
        regions_claim((struct region){range_of_pages(start, end - start), REGION_GLOBALS,
                                      .maker = object->dlpi_phdr});
}

static void claim_read_only(uint64_t address, uint64_t size, void *argument) {
    const struct dl_phdr_info *object = argument;
    for (const ElfW(Phdr) *it = object->dlpi_phdr; it < object->dlpi_phdr + object->dlpi_phnum;
         it++) {
        struct range part = range_shared((struct range){.base = address, .size = size},
                                         (struct range){.base = it->p_vaddr, .size = it->p_memsz});
        if (it->p_type == PT_LOAD && !(it->p_flags & PF_W))
            claim(object, object->dlpi_addr + part.base, object->dlpi_addr + range_end(&part));
    }
}

/* Read-only segments also hold code, GPU code and the loader's tables, which can be gigabytes. */
static void claim_constants(struct dl_phdr_info *object) {
    const char *path = *object->dlpi_name ? object->dlpi_name : program_own_path();
    if (!program_list_constants(path, claim_read_only, object))
        claim_read_only(0, MAX_BLOCK_SIZE, object);
}

static int claim_object(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)size, (void)unused;
    bool is_new = false;
    if (is_left_alone(object->dlpi_name))
        return 0;
    for (const ElfW(Phdr) *it = object->dlpi_phdr; it < object->dlpi_phdr + object->dlpi_phnum;
         it++) {
        uintptr_t start = object->dlpi_addr + it->p_vaddr;
        if (it->p_type == PT_LOAD && it->p_flags & PF_W && !is_known(object, start)) {
            claim(object, start, start + it->p_memsz);
            is_new = true;
        }
    }
    if (is_new)
        claim_constants(object);
    return 0;
}

void globals_update(void) {
    uint64_t now = openings;
    if (!globals_are_known()) {
        has_looked = true;
        dl_iterate_phdr(claim_object, NULL);
        openings_seen = now;
    }
}

bool globals_have_regions(void) {
    return has_looked;
}

bool globals_are_known(void) {
    return !(reach_kinds & REACH_GLOBALS) || openings == openings_seen;
}

/* Other threads have theirs on their stacks. */
static int claim_thread_locals(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)size, (void)unused;
    for (const ElfW(Phdr) *it = object->dlpi_phdr; it < object->dlpi_phdr + object->dlpi_phnum;
         it++) {
        if (it->p_type == PT_TLS && object->dlpi_tls_data)
            regions_claim(
                (struct region){range_of_pages((uintptr_t)object->dlpi_tls_data, it->p_memsz),
                                .kind = REGION_GLOBALS});
    }
    return 0;
}

void globals_start(void) {
    dl_iterate_phdr(claim_thread_locals, NULL);
}

struct search {
    uintptr_t address, bias;
    struct range found;
};

static void match_variable(uint64_t address, uint64_t size, void *pointer) {
    struct search *search = pointer;
    if (search->address - search->bias - address < size)
        search->found = range_of_pages(search->bias + address, size);
}

struct range globals_variable_at(const struct region *region, uintptr_t address) {
    struct loaded_object object;
    const ElfW(Phdr) *first = region->maker;
    if (!loader_object_at((void *)address, &object))
        return (struct range){0};
    while (first->p_type != PT_LOAD)
        first++;
    struct search search = {address, .bias = round_down(object.start, page_size()) -
                                             round_down(first->p_vaddr, page_size())};
    program_list_variables(object.path == program_invocation_name ? program_own_path()
                                                                  : object.path,
                           match_variable, &search);
    return search.found;
}
