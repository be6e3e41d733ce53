#include "policy/verdict.h"

#include "policy/amount.h"

uint64_t policy_managed_limit(const struct policy *policy, const struct capabilities *gpu,
                              uint64_t host_limit) {
    return limit_bytes(policy->managed_limit, gpu ? gpu->memory : 0,
                       capabilities_own_memory(gpu) + host_limit);
}

static enum placement default_placement(const struct policy *policy, enum source source) {
    if (source == SOURCE_MALLOC)
        return policy->heap;
    return source == SOURCE_MANAGED ? PLACEMENT_MANAGED : policy->placement;
}

struct wish policy_wish(const struct policy *policy, const struct request *request) {
    const struct rule *rule = rules_match(policy, request);
    struct wish wish = {
        .source = request->source,
        .placement = default_placement(policy, request->source),
        .prefetch = policy->prefetch,
        .advice = policy->advice,
        .reason = REASON_POLICY,
        .rule = rule,
    };
    if (request->source == SOURCE_MANAGED) {
        /* A program that manages memory itself gets only the hints that a rule names. */
        wish.prefetch = PREFETCH_NONE;
        wish.advice = 0;
        wish.reason = REASON_PROGRAM_MANAGED;
    } else if (rule && rule->sets_placement) {
        wish.placement = rule->placement;
    } else if (!rule && request->size < policy->threshold) {
        wish.placement = PLACEMENT_NATIVE;
        wish.reason = REASON_BELOW_THRESHOLD;
    }
    if (wish.placement == PLACEMENT_AUTO && request->source != SOURCE_MALLOC)
        wish.placement = policy->placement;
    if (rule && rule->sets_prefetch)
        wish.prefetch = rule->prefetch;
    if (rule && rule->sets_advice)
        wish.advice = rule->advice;
    return wish;
}

static enum reason managed_veto(const struct policy *policy, enum source source,
                                const struct capabilities *gpu) {
    if (source == SOURCE_VMM)
        return REASON_WRONG_SOURCE;
    if (limit_is_zero(policy->managed_limit))
        return REASON_MANAGED_FORBIDDEN;
    if (gpu && !gpu->managed)
        return REASON_NO_MANAGED;
    /* Otherwise the CPU faults on any managed block while any kernel runs. */
    if (gpu && source == SOURCE_MALLOC && !gpu->concurrent_managed)
        return REASON_NO_CONCURRENT;
    return REASON_POLICY;
}

static enum reason pinned_veto(const struct policy *policy, enum source source,
                               const struct capabilities *gpu) {
    if (limit_is_zero(policy->host_limit))
        return REASON_HOST_FORBIDDEN;
    if (!gpu)
        return REASON_POLICY;
    if (source == SOURCE_MALLOC)
        return gpu->pin_in_place ? REASON_POLICY : REASON_NO_PINNED;
    return (source == SOURCE_VMM ? gpu->host_vmm : gpu->pinned) ? REASON_POLICY : REASON_NO_PINNED;
}

/* REASON_POLICY when nothing speaks against the placement. */
static enum reason veto(const struct policy *policy, enum placement placement, enum source source,
                        const struct capabilities *gpu) {
    switch (placement) {
    case PLACEMENT_MANAGED:
        return managed_veto(policy, source, gpu);
    case PLACEMENT_PINNED:
        return pinned_veto(policy, source, gpu);
    case PLACEMENT_SYSTEM:
        /* Device copies and memsets reject ordinary memory, so it cannot be a device block. */
        if (source != SOURCE_MALLOC)
            return REASON_WRONG_SOURCE;
        return !gpu || gpu->pageable ? REASON_POLICY : REASON_NO_PAGEABLE;
    case PLACEMENT_PAGED:
        if (source == SOURCE_MALLOC)
            return REASON_WRONG_SOURCE;
        if (limit_is_zero(policy->host_limit))
            return REASON_HOST_FORBIDDEN;
        return gpu->paging ? REASON_POLICY : REASON_NO_PAGING;
    default:
        return REASON_POLICY;
    }
}

static struct verdict placed(enum placement placement, enum reason reason, bool honoured) {
    return (struct verdict){.placement = placement, .reason = reason, .honoured = honoured};
}

/* The heap's last resort is ordinary memory that is pinned when a kernel needs it. */
static struct verdict place_heap(const struct policy *policy, const struct wish *wish,
                                 const struct capabilities *gpu, enum reason obstacle) {
    bool automatic = wish->placement == PLACEMENT_AUTO;
    if (obstacle == REASON_DRIVER_OWN || obstacle == REASON_NO_GPU)
        return placed(PLACEMENT_NATIVE, obstacle, true);
    if (automatic && gpu && gpu->pageable)
        return placed(PLACEMENT_SYSTEM, REASON_REACHES_SYSTEM, true);

    enum placement wanted = automatic ? PLACEMENT_MANAGED : wish->placement;
    enum reason reason = veto(policy, wanted, SOURCE_MALLOC, gpu);
    bool honoured = automatic || reason == REASON_POLICY;
    if (reason == REASON_POLICY && wanted == PLACEMENT_MANAGED)
        reason = obstacle;
    if (reason == REASON_POLICY)
        return placed(wanted, reason, true);
    if (veto(policy, PLACEMENT_PINNED, SOURCE_MALLOC, gpu) != REASON_POLICY)
        return placed(PLACEMENT_NATIVE, reason, honoured);
    return placed(PLACEMENT_PINNED, reason, honoured);
}

static struct verdict place_device(const struct policy *policy, const struct wish *wish,
                                   const struct capabilities *gpu, enum reason obstacle) {
    if (!gpu)
        return placed(PLACEMENT_NATIVE, REASON_NO_GPU, true);
    if (obstacle == REASON_CAPTURE || obstacle == REASON_SPECIAL || obstacle == REASON_DRIVER_OWN)
        return placed(PLACEMENT_NATIVE, obstacle, true);

    enum reason reason = veto(policy, wish->placement, wish->source, gpu);
    if (reason == REASON_POLICY)
        reason = obstacle;
    if (reason == REASON_POLICY)
        return placed(wish->placement, reason, true);

    bool honoured = wish->placement == PLACEMENT_NATIVE;
    if (policy->fallback == wish->placement ||
        veto(policy, policy->fallback, wish->source, gpu) != REASON_POLICY)
        return placed(PLACEMENT_NATIVE, reason, honoured);
    return placed(policy->fallback, reason, honoured);
}

static void add_hints(struct verdict *verdict, const struct wish *wish,
                      const struct capabilities *gpu) {
    bool heap = wish->source == SOURCE_MALLOC;
    unsigned advice = wish->advice & ~(unsigned)ADVICE_AUTO;
    if (wish->advice & ADVICE_AUTO && !heap)
        advice |= ADVICE_PREFERRED_DEVICE;
    /* hipMalloc memory is coarse-grained; on fine-grained memory float atomics are lost. */
    if (gpu->vendor != VENDOR_AMD)
        advice &= ~(unsigned)(ADVICE_COARSE_GRAIN | ADVICE_FINE_GRAIN);
    else if (!heap && wish->source != SOURCE_MANAGED && !(advice & ADVICE_FINE_GRAIN))
        advice |= ADVICE_COARSE_GRAIN;

    bool migrates =
        verdict->placement == PLACEMENT_MANAGED || verdict->placement == PLACEMENT_SYSTEM;
    if (verdict->placement == PLACEMENT_PINNED)
        verdict->advice = advice & (ADVICE_COARSE_GRAIN | ADVICE_FINE_GRAIN);
    if (!migrates || !gpu->concurrent_managed)
        return;
    verdict->advice = advice;
    verdict->prefetch = wish->prefetch;
    if (wish->prefetch == PREFETCH_AUTO)
        verdict->prefetch = heap ? PREFETCH_LAUNCH : PREFETCH_ALLOC;
}

struct verdict policy_verdict(const struct policy *policy, const struct wish *wish,
                              const struct capabilities *gpu, enum reason obstacle) {
    struct verdict verdict;
    if (wish->source == SOURCE_MANAGED ||
        (wish->placement == PLACEMENT_NATIVE && obstacle != REASON_CARD_FULL))
        verdict = placed(wish->placement, wish->reason, true);
    else if (wish->source == SOURCE_MALLOC)
        verdict = place_heap(policy, wish, gpu, obstacle);
    else
        verdict = place_device(policy, wish, gpu, obstacle);
    verdict.rule = wish->rule;
    verdict.prefetch = PREFETCH_NONE;
    if (gpu)
        add_hints(&verdict, wish, gpu);
    return verdict;
}
