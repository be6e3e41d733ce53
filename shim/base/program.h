/* What an executable's file says about it. Never allocates. */
#pragma once

#include <sys/types.h>

#include "policy/policy.h"

struct file_extent {
    off_t offset;
    size_t size;
};

struct program {
    bool is_dynamic;
    /* It carries GPU code, or itself links a GPU runtime or driver. What its libraries link does
     * not count: mpirun reaches cudart through hwloc. */
    bool uses_gpu;
    bool has_openmp_code;
    enum vendor vendor;                       /* VENDOR_NONE when unclear, as with OpenMP offload */
    struct file_extent hip_fatbin;            /* size 0 when absent */
    uintptr_t constants_start, constants_end; /* its .rodata, before relocation */
};

/* False when the file cannot be read or is not a 64-bit ELF file. */
bool program_inspect(const char *path, struct program *program);

/* The same for this process. Most small tools are spared reading their file. */
void program_inspect_self(struct program *program);

/* For each variable that the file's symbols name, at its address in the file; some come twice.
 * False if the file is stripped, so that there were only those that it exports. */
typedef void variable_function(uint64_t address, uint64_t size, void *argument);
bool program_list_variables(const char *path, variable_function *visit, void *argument);

/* The same for each run of sections that hold constants. False if the file shows none. */
bool program_list_constants(const char *path, variable_function *visit, void *argument);

/* The name of the variable that lies `offset` bytes into the loaded file, from its first page.
 * False if it has none there, as when it is stripped. A longer name is cut. */
bool program_symbol_at(const char *path, uint64_t offset, char *name, size_t capacity);

/* A path at which this process's executable can be opened. */
const char *program_own_path(void);
