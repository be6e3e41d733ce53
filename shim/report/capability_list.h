/* The flags of `struct capabilities`, as reports and `mmshim doctor` name them. */
#pragma once

#include "policy/names.h"
#include "policy/verdict.h"
#include "shim/report/json_writer.h"

/* X(field, meaning) */
#define CAPABILITY_FLAGS(X)                                                                        \
    X(managed, "managed memory")                                                                   \
    X(concurrent_managed, "concurrent managed access")                                             \
    X(pageable, "access to ordinary memory")                                                       \
    X(host_page_tables, "the CPU's page tables")                                                   \
    X(pinned, "pinned host memory")                                                                \
    X(pin_in_place, "pinning in place")                                                            \
    X(host_vmm, "host-backed VMM handles")                                                         \
    X(paging, "paging")                                                                            \
    X(integrated, "one memory with the CPU")

static inline void capabilities_write(struct json_writer *out, const struct capabilities *gpu) {
    json_text(out, "vendor", vendor_name(gpu->vendor));
    json_number(out, "memory", gpu->memory);
#define WRITE_FLAG(field, meaning) json_flag(out, #field, gpu->field);
    CAPABILITY_FLAGS(WRITE_FLAG)
}
