/* What the scenarios about ordinary memory in kernels share. With HMM they pass without the shim.
 * Each thread launches into a stream of its own and waits only for that. */
#pragma once

#include <malloc.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/cuda/device_kit.h"
#include "tests/programs/reach/launches.h"

#define KIB ((size_t)1 << 10)
#define PAGE ((size_t)sysconf(_SC_PAGESIZE))

enum { READ_WRITE = PROT_READ | PROT_WRITE, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };

CUstream own_stream(void);
/* After a reset, which ends the thread's stream and modules. */
void forget_gpu(void);
void launch_nothing(void);

/* A kernel reads and writes the range, and leaves the pattern `seed`. */
void expect_reached_by_argument(void *memory, size_t size, uint32_t seed);
void expect_reached_by_stored_pointer(void *memory, size_t size, uint32_t seed);
/* Both, the stored pointer first, so that no argument has given the range away. */
void expect_reached(void *memory, size_t size, uint32_t seed);
void expect_readable(const void *memory, size_t size);
uint64_t gpu_list_total(const struct list_node *head);
uint64_t gpu_word_count(const char *text, size_t size);

/* The driver's own number for the registration at this address, asked past the shim; 0 for none. */
uint64_t registration_at(const void *address);
/* A GPU keeps using a registration's first pages. The simulated driver cannot always tell. */
void expect_registration_ended(const void *address, uint64_t earlier);
bool is_resident(void *page);

enum { KINDS = 4, KIND_SIZE = 20000 };

/* Memory of the stack, a global, a small block and a mapping. */
void gather_kinds(void *kinds[KINDS], void *on_stack);
void expect_all_reached(void *kinds[KINDS], uint32_t seed);

/* At `address` if that is not NULL, and then only if it is free or `flags` has MAP_FIXED. */
char *map_anonymous(void *address, size_t size, int protection, int flags);
/* A new file of this name with these bytes; gives its descriptor. */
int file_with(const char *name, const void *bytes, size_t size);
void on_another_thread(void (*run)(void));
/* Runs `run` while a kernel spins on a flag in the kind of memory that FLAG names: pinned, global,
 * small, stack or mapping. Without FLAG it only runs it. */
void beside_spinning_kernel(void (*run)(void));
/* Gives the stream in which a kernel now spins on `flag`. */
CUstream spin_on(uint32_t *flag);
void end_spin(CUstream stream, uint32_t *flag);

#define MAIN(...)                                                                                  \
    __attribute__((visibility("default"))) int main(int argc, char **argv) {                       \
        static const struct scenario scenarios[] = {__VA_ARGS__, {0}};                             \
        return run_scenario(scenarios, argc, argv);                                                \
    }
