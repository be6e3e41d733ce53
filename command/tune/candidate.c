#include "command/tune/candidate.h"

#include <string.h>

#include "command/present/policy_text.h"
#include "command/present/words.h"
#include "command/preset.h"

#define VARIED(X) X(placement) X(fallback) X(heap) X(prefetch) X(advice) X(xnack) X(paging)

struct candidate candidate_of(const struct policy *policy) {
#define FROM_POLICY(field) .field = policy->field,
    return (struct candidate){VARIED(FROM_POLICY)};
}

static const char unified[] = "unified";

struct candidate candidate_unified(const struct tuning *tuning, struct candidate base) {
    struct policy preset = preset_alone(unified);
    base.placement = preset.placement;
    base.fallback = preset.fallback;
    base.heap = preset.heap;
    base.unified = strcmp(tuning->policy.preset, unified) != 0;
    return base;
}

bool candidate_equals(const struct candidate *left, const struct candidate *right) {
#define IS_SAME(field) left->field == right->field &&
    return VARIED(IS_SAME) left->unified == right->unified;
}

/* Valid until the next call. */
static const struct policy *applied(const struct tuning *tuning,
                                    const struct candidate *candidate) {
    static struct policy policy;
    policy = tuning->policy;
#define TO_POLICY(field) policy.field = candidate->field;
    VARIED(TO_POLICY)
    if (candidate->unified)
        memcpy(policy.preset, unified, sizeof unified);
    return &policy;
}

static bool is_chosen(const struct key *key, const struct tuning *tuning,
                      const struct policy *policy) {
    /* A new preset would override these where the file left them out. */
    bool is_preset_key = key->offset == offsetof(struct policy, heap) ||
                         key->offset == offsetof(struct policy, fallback);
    return key->offset == offsetof(struct policy, placement) ||
           (is_preset_key && strcmp(policy->preset, tuning->policy.preset) != 0) ||
           !value_equals(value_load(key, policy), value_load(key, &tuning->policy));
}

const char *candidate_overridden(const struct tuning *tuning, const struct candidate *candidate,
                                 const struct batch *reports) {
    const struct policy *policy = applied(tuning, candidate);
    for (const struct key *key = policy_keys; key->name; key++) {
#define IS_KEY(field) key->offset == offsetof(struct policy, field) ||
        const char *seen = VARIED(IS_KEY) false ? batch_setting(reports, key->name) : NULL;
        if (seen && strcmp(seen, value_as_text(key, value_load(key, policy))) != 0)
            return key->name;
    }
    return NULL;
}

const char *candidate_label(const struct tuning *tuning, const struct candidate *candidate) {
    const struct policy *policy = applied(tuning, candidate);
    const char *label = "";
    for (const struct key *key = policy_keys; key->name; key++)
        if (is_chosen(key, tuning, policy))
            label = formatted("%s%s%s", label, *label ? "; " : "",
                              setting_as_text(key, value_load(key, policy)));
    return label;
}

void candidate_print(FILE *out, const struct tuning *tuning, const struct candidate *candidate) {
    const struct policy *policy = applied(tuning, candidate);
    const struct loader *loader = &tuning->trace.loader;
    for (const struct key *key = policy_keys; key->name; key++)
        if (is_chosen(key, tuning, policy))
            fprintf(out, "%s\n", setting_as_text(key, value_load(key, policy)));

    const char *heading = "\n# As in the policy that was tuned.\n";
    for (const struct key *key = policy_keys; key->name; key++) {
        enum layer layer = loader->keys[key - policy_keys].layer;
        bool is_replaced = layer == LAYER_NAMED || layer == LAYER_ENVIRONMENT;
        if ((is_replaced || layer == LAYER_PRESET) && !is_chosen(key, tuning, policy)) {
            fprintf(out, "%s%s\n", heading, setting_as_text(key, value_load(key, policy)));
            heading = "";
        }
    }
    for (size_t index = 0; index < policy->rule_count; index++) {
        if (loader->rules[index].layer == LAYER_NAMED) {
            fprintf(out, "\n[rule %s]\n", policy->rules[index].name);
            print_rule_keys(out, "", &policy->rules[index]);
        }
    }
}
