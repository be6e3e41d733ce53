/* lookups PLUGIN: the plugin is layer.c, linked to another copy of it and loaded RTLD_LOCAL. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
    void *plugin = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    if (!plugin)
        return 2;
    const char *(*after)(void) = (const char *(*)(void))dlsym(plugin, "layer_after");
    int (*finds_itself)(void) = (int (*)(void))dlsym(plugin, "layer_finds_itself");
    printf("next: %s, own symbol: %s\n", after(), finds_itself() ? "found" : "lost");
    return 0;
}
