#!/usr/bin/env bats
# Paging while contexts, children and the process itself come to an end.
load helpers
load helpers/paging

setup() {
    paging_setup
}

survives() {
    in_both_modes paging_life "$@"
}

paged_afterwards() {
    sed -n '/^cuCtxDestroy/,$p' "$SIM_LOG" >afterwards
    SIM_LOG=afterwards sim_logged '^cuMemcpyAsync .*from=libmmshim'
}

left_contexts_alone() {
    has_paged
    between_marks
    SIM_LOG=marked sim_logged '^cuLaunchKernel' 12
    SIM_LOG=marked sim_logged '^cu(CtxPushCurrent|CtxRecordEvent|Event|Memcpy|MemUnmap)' 0
    paged_afterwards
}

@test "a context is not used while it ends, and paging goes on afterwards" {
    survives context_ends_beside_work left_contexts_alone
}

@test "threads make and destroy contexts while others page" {
    survives contexts_come_and_go has_paged
}

@test "paging goes on after a release or a destroy that ends nothing" {
    survives primary_is_released paged_afterwards
}

@test "a child that is forked during a move does not hang" {
    SIM_FATAL=0 survives forks has_paged
}

@test "the process exits while another thread pages" {
    survives exits_beside_work has_paged
}

@test "a callback may use the heap during a pause" {
    MMSHIM_MALLOC=managed survives callbacks_use_the_heap has_paged
    MMSHIM_MALLOC=pinned survives callbacks_use_the_heap has_paged
}
