#include "policy/reasons.h"

#define REASON_ROW(constant, name, explanation) {name, explanation},
static const struct { const char *name, *explanation; } reasons[] = {REASONS(REASON_ROW)};

const char *reason_name(enum reason reason) {
    return reasons[reason].name;
}

const char *reason_explanation(enum reason reason) {
    return reasons[reason].explanation;
}
