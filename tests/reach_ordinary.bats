#!/usr/bin/env bats
# Memory that kernels have reached stays ordinary memory.
load helpers
load helpers/reach

setup() {
    reach_setup
}

# after_the_fact MESSAGES COMMAND...: beside a kernel that never ends, some pins can only end once
# their pages have gone. The real driver allows that, and the simulated one calls it a violation.
after_the_fact() {
    shimmed SIM_FATAL=0 FLAG=pinned "${@:2}"
    assert_status 0
    sim_logged '^fault ' 0
    assert_equal "$(messages | grep -c 'pinned again beside running kernels')" "$1"
    assert_equal "$(messages | grep -vc 'pinned again beside running kernels')" 0
}

@test "munmap of all or a part, and then a new mapping there" {
    beside_kernels 'unmaps_whole unmaps_part' mappings
}

@test "munmap and a shrinking mremap leave the address free" {
    beside_kernels frees_address mappings
}

@test "munmap, and then the driver's allocations" {
    beside_kernels allocates_after_unmap mappings
}

@test "MAP_FIXED over reached pages" {
    beside_kernels maps_over mappings
}

@test "MAP_FIXED of a file over reached pages" {
    passes mappings maps_file_over
    after_the_fact 1 mappings maps_file_over
}

@test "mremap grows and shrinks a mapping" {
    beside_kernels 'grows shrinks' mappings
}

@test "mremap moves a mapping" {
    passes mappings moves
    after_the_fact 0 mappings moves
}

@test "a mapping where a part has moved away gets pages that kernels see" {
    after_the_fact 1 mappings maps_where_part_was
}

@test "mprotect opens pages, and closes them" {
    beside_kernels opens mappings
}

@test "mprotect makes read-only pages writable" {
    passes mappings becomes_writable
    after_the_fact 1 mappings becomes_writable
}

@test "MADV_DONTNEED gives kernels the new zeros" {
    beside_kernels discards mappings
}

@test "System V memory is detached in parts, and attached over a pin" {
    all_pass 'detaches_parts attaches_over' mappings
}

@test "a mapping call that fails gives its own error, and one that succeeds keeps errno" {
    passes mappings keeps_errors
}

@test "munmap in a stream callback" {
    FLAGS=pinned beside_kernels unmaps_in_callback mappings
}

@test "munmap of a part leaves the rest to a kernel that is queued" {
    passes mappings unmaps_before_queued_kernel
}

@test "munmap of a part leaves the rest to a kernel that is running" {
    passes mappings unmaps_beside_flag
}

@test "the heap shrinks and grows while a kernel spins" {
    FLAGS='pinned small' beside_kernels 'main_shrinks main_is_trimmed' heaps
    passes FLAG=small heaps arena_shrinks
}

@test "malloc_trim gives freed blocks back to the system" {
    quietly_gives shrank heaps main_is_trimmed
    quietly_gives shrank heaps large_arena_is_trimmed
}

@test "free gives the top of the heap back to the system" {
    quietly_gives shrank heaps main_shrinks
    quietly_gives shrank heaps arena_shrinks
    quietly_gives shrank heaps large_arena_shrinks
}

@test "another thread's blocks are reached, also where huge pages make glibc's heaps smaller" {
    for tunables in '' glibc.malloc.hugetlb={1,2,0x200000} glibc.malloc.hugetlb=2:glibc.malloc.hugetlb=0; do
        all_pass 'arena_before_launch large_arena_shrinks' GLIBC_TUNABLES="$tunables" heaps
    done
    passes FOR_CHILDREN=glibc.malloc.hugetlb=2 heaps arena_before_launch
}

@test "blocks of 128 KiB to 2 MiB, which glibc maps itself, and their realloc" {
    FLAGS='small mapping' beside_kernels 'mapped_blocks mapped_realloc default_threshold' heaps
}

@test "a library is opened after the first launch, closed, and opened again" {
    passes life libraries
    after_the_fact 0 life libraries
}

@test "a library of the user's own may be named after a vendor's" {
    cp "$BUILD/tests/reach/library.so" libcublas_wrappers.so
    passes LIBRARY="$PWD/libcublas_wrappers.so" life libraries
}

@test "threads end, and later ones get their stacks" {
    FLAGS=stack beside_kernels threads_end life
    passes life own_thread_stack
}

@test "a stack grows by 6 MiB after the first launch" {
    FLAGS=stack beside_kernels 'deep_stack deep_thread_stack' life
}

@test "a child gets its own copy, and the parent's kernels keep the parent's" {
    passes forks own_copy
}

@test "nothing is pinned during a fork, so the child gets the memory of one moment" {
    passes forks one_moment
    passes forks registered
}

@test "a fork beside a kernel that never ends keeps the pins, and glibc's heap stays whole" {
    FLAGS='pinned small' beside_kernels beside_kernel forks
}

@test "after a fork, kernels and memsets reach all that they did" {
    all_pass 'part_of_file memset_first' MMSHIM_MALLOC=pinned forks
}

@test "a fork that gave up waiting does not hold a capture up for ever" {
    use_sim 12040
    passes FLAG=pinned forks then_captures
}

@test "memory is reached again after a reset, and from a later context" {
    all_pass 'resets second_context' life
    passes SIM_GPUS=2 life second_context
}

@test "without a context of the shim's own" {
    all_pass 'resets second_context libraries' SIM_EXCLUSIVE=1 life
    all_pass 'unmaps_part moves' SIM_EXCLUSIVE=1 mappings
}

@test "the program registers and unregisters a range, before and after a launch" {
    all_pass 'registers_before_launch registers_after_launch' calls
}

@test "pointer queries call reached memory unregistered" {
    passes calls queries
}

@test "copies cross seams, and run past what is reached" {
    all_pass 'copies pitched_copies copies_after_changes' calls
}

@test "an async copy has finished with reached memory when it returns" {
    all_pass 'async_uploads async_downloads' calls
}

@test "a batch of 150 copies waits only if one of them has reached memory" {
    passes calls long_batch
}

@test "a graph's copies, captured or added as nodes, outlast changes beside them" {
    all_pass 'captured_copies copy_nodes' calls
}

@test "a graph's kernels reach what is mapped at its launch, and munmap spoils no capture" {
    all_pass 'captured_kernel unmaps_during_capture' calls
}

@test "four threads allocate, map, discard, trim and start threads beside each other's kernels" {
    passes life stress
    passes MMSHIM_PRESET=porting life stress
}
