/* Starts the CUDA runtime that it is linked to, then prints each driver function that the runtime
 * has stored: its place in the runtime's data, the library that it is in, and its name. */
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

int cudaFree(void *address);

static void print_if_driver_function(uintptr_t place, void *word) {
    Dl_info info;
    if (!dladdr(word, &info))
        return;
    /* Its own imports, such as malloc, are here too. */
    if (info.dli_sname && strncmp(info.dli_sname, "cu", 2) != 0)
        return;
    const char *library = basename(info.dli_fname);
    const char *name = info.dli_saddr == word ? info.dli_sname : "unexported";
    if (!strcmp(library, "libmmshim.so") || !strcmp(library, "libcuda.so.1"))
        printf("%08lx %s %s\n", place, library, name);
}

static int scan_runtime(struct dl_phdr_info *object, size_t size, void *runtime_base) {
    (void)size;
    if (object->dlpi_addr != (uintptr_t)runtime_base)
        return 0;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        uintptr_t end = segment->p_vaddr + segment->p_memsz;
        for (uintptr_t place = segment->p_vaddr & ~7UL; place + 8 <= end; place += 8)
            print_if_driver_function(place, *(void **)(object->dlpi_addr + place));
    }
    return 1;
}

int main(void) {
    fprintf(stderr, "cudaFree gave %d\n", cudaFree(NULL));
    Dl_info runtime;
    return !dladdr(cudaFree, &runtime) || !dl_iterate_phdr(scan_runtime, runtime.dli_fbase);
}
