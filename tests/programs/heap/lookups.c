/* lookups NAME...: a program with no driver asks for each, and prints what it learns. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static void look_up(const char *where, void *handle, const char *name) {
    void *found = dlsym(handle, name);
    const char *error = dlerror();
    printf("%s %s: %s, %s\n", where, name, found ? "found" : "missing",
           error ? strstr(error, name) ?: error : "no error");
}

int main(int argc, char **argv) {
    printf("at first: %s\n", dlerror() ?: "no error");
    void *program = dlopen(NULL, RTLD_LAZY), *libm = dlopen("libm.so.6", RTLD_LAZY);
    for (char **name = argv + 1; name < argv + argc; name++) {
        look_up("default", RTLD_DEFAULT, *name);
        look_up("next", RTLD_NEXT, *name);
        look_up("program", program, *name);
        look_up("libm", libm, *name);
    }
    printf("missing library: %s\n", dlopen("libnone.so", RTLD_LAZY) ? "found" : dlerror());
    return 0;
}
