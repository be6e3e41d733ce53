/* A libFuzzer target. The input is a policy file; after a form feed come MMSHIM_ variables. */
#include <string.h>

#include "invariants.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    enum { MAX_VARIABLES = 4 };
    static struct policy policy;
    char *variables[MAX_VARIABLES + 1] = {0};
    struct span rest = {(const char *)data, size};
    struct span file = span_before(rest, span_find(rest, "\f"));
    rest = span_from(rest, file.length + 1);
    for (size_t index = 0; index < MAX_VARIABLES && rest.length > 0; index++) {
        size_t length = span_find(rest, "\f");
        REQUIRE(asprintf(&variables[index], "MMSHIM_%.*s", (int)length, rest.at) > 0);
        rest = span_from(rest, length + 1);
    }
    load_checked(&policy, file, variables);
    for (size_t index = 0; index < MAX_VARIABLES; index++)
        free(variables[index]);
    return 0;
}
