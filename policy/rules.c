#include "policy/rules.h"

#include "policy/glob.h"

/* These libraries share their buffers through IPC, which only plain device memory allows. */
#define KEEP_NATIVE(...)                                                                           \
    {                                                                                              \
        __VA_ARGS__, .sources = DEVICE_SOURCES, .sets_sources = true, .max_size = UINT64_MAX,      \
                     .rank = RULE_ANY, .device = RULE_ANY, .sets_placement = true,                 \
                     .placement = PLACEMENT_NATIVE                                                 \
    }

static const struct rule built_in[] = {
    KEEP_NATIVE(.name = "built-in-nccl", .library = "libnccl*"),
    KEEP_NATIVE(.name = "built-in-rccl", .library = "librccl*"),
    KEEP_NATIVE(.name = "built-in-ucx", .library = "libuc[mpst][-._]*"),
};

const struct rule *rules_at(const struct policy *policy, size_t index) {
    if (index < policy->rule_count)
        return &policy->rules[index];
    index -= policy->rule_count;
    return index < sizeof built_in / sizeof *built_in ? &built_in[index] : NULL;
}

uint64_t rule_floor(const struct policy *policy, const struct rule *rule, enum source source) {
    if (rule->sets_min_size)
        return rule->min_size;
    return source == SOURCE_MANAGED ? 0 : policy->threshold;
}

/* Reading the stack would cost a paged pool's block far more than making it, and the libraries
 * cannot export such a block anyway. */
static bool is_waived(const struct policy *policy, const struct rule *rule, enum source source) {
    for (size_t i = 0; i < sizeof built_in / sizeof *built_in; i++) {
        if (rule == &built_in[i])
            return source == SOURCE_POOL && policy->placement == PLACEMENT_PAGED;
    }
    return false;
}

static bool covers(const struct policy *policy, const struct rule *rule, enum source source,
                   uint64_t size) {
    return (rule->sources & 1U << source) && size >= rule_floor(policy, rule, source) &&
           size <= rule->max_size && !is_waived(policy, rule, source);
}

static bool fits_process(const struct rule *rule, const struct request *request) {
    return (rule->vendor == VENDOR_NONE || rule->vendor == request->vendor) &&
           (rule->device == RULE_ANY || rule->device == request->device) &&
           (rule->rank == RULE_ANY || rule->rank == request->rank) &&
           (!rule->program[0] || glob_matches_file(rule->program, request->program) ||
            glob_matches_file(rule->program, request->executable));
}

static bool fits_stack(const struct rule *rule, const struct request *request) {
    if (!rule->library[0])
        return true;
    for (size_t index = 0; index < request->library_count; index++)
        if (glob_matches_file(rule->library, request->libraries[index]))
            return true;
    return false;
}

static bool matches(const struct policy *policy, const struct rule *rule,
                    const struct request *request) {
    return covers(policy, rule, request->source, request->size) && fits_process(rule, request) &&
           fits_stack(rule, request);
}

const struct rule *rules_match(const struct policy *policy, const struct request *request) {
    for (size_t index = 0;; index++) {
        const struct rule *rule = rules_at(policy, index);
        if (!rule || matches(policy, rule, request))
            return rule;
    }
}

const struct rule *rules_match_placement(const struct policy *policy,
                                         const struct request *request) {
    for (size_t index = 0;; index++) {
        const struct rule *rule = rules_at(policy, index);
        if (!rule || (rule->sets_placement && matches(policy, rule, request)))
            return rule;
    }
}

uint64_t rules_smallest_routed(const struct policy *policy, enum source source) {
    if (source == SOURCE_MANAGED)
        return 0;
    /* A native device block can still be routed, by `fallback`; a native heap block cannot. */
    bool by_default = source != SOURCE_MALLOC || policy->heap != PLACEMENT_NATIVE;
    uint64_t smallest = by_default ? policy->threshold : UINT64_MAX;
    for (size_t index = 0; index < policy->rule_count; index++) {
        const struct rule *rule = &policy->rules[index];
        bool routes = rule->sets_placement ? rule->placement != PLACEMENT_NATIVE : by_default;
        uint64_t lowest = rule_floor(policy, rule, source);
        if (routes && (rule->sources & 1U << source) && lowest < smallest)
            smallest = lowest;
    }
    return smallest;
}

bool rules_need_libraries(const struct policy *policy, enum source source, uint64_t size) {
    static const struct request anyone = {.vendor = VENDOR_NONE, .device = -1, .rank = -1};
    for (size_t index = 0; rules_at(policy, index); index++) {
        const struct rule *rule = rules_at(policy, index);
        if (!covers(policy, rule, source, size))
            continue;
        if (rule->library[0])
            return true;
        if (fits_process(rule, &anyone) && (rule->sets_placement || source != SOURCE_MANAGED))
            return false;
    }
    return false;
}

bool rules_may_page(const struct policy *policy, enum source source) {
    bool is_device = DEVICE_SOURCES & 1U << source;
    bool may_page =
        is_device ? policy->placement == PLACEMENT_PAGED || policy->fallback == PLACEMENT_PAGED
                  : source == SOURCE_MALLOC && policy->heap == PLACEMENT_PAGED;
    for (size_t index = 0; index < policy->rule_count; index++) {
        const struct rule *rule = &policy->rules[index];
        may_page |= rule->sets_placement && rule->placement == PLACEMENT_PAGED &&
                    rule->sources & 1U << source && (is_device || rule->sets_sources);
    }
    return may_page;
}
