/* plugin_host [PLUGIN...]: a program that links no GPU library, as an interpreter does. Each plugin
 * is loaded privately and calls the next; the last one allocates. With none, it looks for a driver
 * and prints what it finds. */
#include <dlfcn.h>
#include <stdio.h>

int cuInit(unsigned flags) __attribute__((weak));

int main(int argc, char **argv) {
    if (argc == 1) {
        printf("%s\n", dlsym(RTLD_DEFAULT, "cuMemAlloc_v2") ? "symbol" : "no-symbol");
        printf("%s\n", dlopen("libcuda.so.1", RTLD_NOW) ? "driver" : "no-driver");
        printf("%s\n", cuInit && cuInit(0) == 0 ? "gpu" : "no-gpu");
        return 0;
    }
    int (*chain[16])(void *rest) = {0};
    for (int i = 1; i < argc && i < 16; i++) {
        void *plugin = dlopen(argv[i], RTLD_LAZY | RTLD_LOCAL);
        if (!plugin || !(chain[i - 1] = dlsym(plugin, "pass_on"))) {
            fprintf(stderr, "%s\n", dlerror());
            return 1;
        }
    }
    return chain[0](chain + 1);
}
