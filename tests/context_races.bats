#!/usr/bin/env bats
# A context's handle comes back while the call that ended it is still on its way out.
load helpers
load helpers/paging

setup() {
    paging_setup
    export SIM_REUSE_CONTEXTS=1
}

# is_unharmed SCENARIO ENDING_CALL
is_unharmed() {
    local placement
    for placement in managed pinned paged; do
        quietly_gives '' SIM_LINGER="$2" MMSHIM_PLACEMENT=$placement device_context_races "$1"
        sim_logged '^cu(Event|Mem|CtxRecordEvent).* -> (201|400|709) from=libmmshim' 0
    done
}

@test "a new context with a destroyed one's handle keeps its blocks" {
    is_unharmed destroyed cuCtxDestroy
}

@test "a primary context that is retained during its last release or a reset starts afresh" {
    is_unharmed released cuDevicePrimaryCtxRelease
    is_unharmed was_reset cuDevicePrimaryCtxReset
}

@test "the heap stays within the GPU's reach when the shim's own context gets the handle" {
    for heap in managed pinned; do
        quietly_gives '' SIM_LINGER=cuCtxDestroy MMSHIM_MALLOC=$heap device_context_races handle_goes_to_shim
        sim_logged "^cuCtxCreate.* $(grep -om1 'context=0x[0-9a-f]*' "$SIM_LOG") " 2
        sim_left_nothing
    done
}

@test "a reset that waits for a kernel does not hang the thread that would release it" {
    quietly_gives '' device_context_races reset_waits_for_retaining_thread
}
