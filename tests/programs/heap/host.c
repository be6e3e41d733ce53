/* host PLUGIN ARGUMENT...: like an interpreter, a C program with no GPU code that loads some. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
    void *plugin = argc > 1 ? dlopen(argv[1], RTLD_LAZY | RTLD_LOCAL) : NULL;
    int (*run)(int, char **) = plugin ? dlsym(plugin, "main") : NULL;
    if (!run) {
        fprintf(stderr, "host: %s\n", dlerror() ?: "name a plugin");
        return 2;
    }
    return run(argc - 1, argv + 1);
}
