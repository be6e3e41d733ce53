#!/usr/bin/env bats
# Beside jemalloc, tcmalloc and mimalloc, in both orders, on the simulated driver.
load helpers
load helpers/sim

setup() {
    common_setup
    need_dep allocators
    use_sim
    export MMSHIM_MALLOC=managed
    programs=$BUILD/tests/jobs
    allocators=$DEPS/allocators/usr/lib/$(uname -m)-linux-gnu
}

# every_form_gives KIND PRELOAD
every_form_gives() {
    run --separate-stderr bounded LD_PRELOAD="$2" "$programs/malloc_family"
    assert_status 0
    assert_equal "$output" "$(printf "%s $1\n" malloc calloc realloc reallocarray aligned_alloc \
        memalign valloc posix_memalign)"
    run --separate-stderr bounded LD_PRELOAD="$2" "$programs/operator_new"
    assert_status 0
    assert_equal "$output" "$(printf "%s $1\n" new array nothrow aligned sized)"
}

# routes_device_alone_and_blames FILE: after `run --separate-stderr` of round_trip.
routes_device_alone_and_blames() {
    assert_status 0
    assert_equal "$output" "device managed, heap plain"
    assert_equal "${#stderr_lines[@]}" 1
    assert_contains "$stderr" "$1"
}

check_shim_first() {
    every_form_gives managed "$SHIM:$allocators/$1"

    # Small blocks reach the allocator, not glibc.
    run bounded LD_PRELOAD="$SHIM:$allocators/$1" "$programs/small_blocks"
    assert_equal "$output" "glibc served no"
    run bounded LD_PRELOAD="$SHIM" "$programs/small_blocks"
    assert_equal "$output" "glibc served yes"

    run bounded LD_PRELOAD="$allocators/$1" MMSHIM_LIBRARY="$SHIM" "$ROOT/scripts/mmshim-run" \
        "$programs/round_trip"
    assert_status 0
    assert_equal "$output" "device managed, heap managed"
}

check_allocator_first() {
    every_form_gives plain "$allocators/$1:$SHIM"

    run --separate-stderr bounded LD_PRELOAD="$allocators/$1:$SHIM" "$programs/round_trip"
    routes_device_alone_and_blames "$1"
    assert_contains "$stderr" LD_PRELOAD

    # Nothing is lost where no GPU is used, or the heap is to be left alone.
    run bounded LD_PRELOAD="$allocators/$1:$SHIM" "$programs/small_blocks"
    assert_equal "$output" "glibc served no"
    run bounded LD_PRELOAD="$allocators/$1:$SHIM" MMSHIM_MALLOC=native "$programs/round_trip"
    assert_equal "$output" "device managed, heap plain"
}

@test "before jemalloc, the heap and device blocks are routed" {
    check_shim_first libjemalloc.so.2
}

@test "behind jemalloc, device blocks are routed and one message says why the heap is not" {
    check_allocator_first libjemalloc.so.2
}

@test "before tcmalloc, the heap and device blocks are routed" {
    check_shim_first libtcmalloc_minimal.so.4
}

@test "behind tcmalloc, device blocks are routed and one message says why the heap is not" {
    check_allocator_first libtcmalloc_minimal.so.4
}

@test "before mimalloc, the heap and device blocks are routed" {
    check_shim_first libmimalloc.so.2
}

@test "behind mimalloc, device blocks are routed and one message says why the heap is not" {
    check_allocator_first libmimalloc.so.2
}

@test "with jemalloc built into the program, one message says why the heap is not routed" {
    cc -D_GNU_SOURCE -o own_malloc "$ROOT/tests/programs/jobs/round_trip.c" \
        "$allocators/libjemalloc_pic.a" -ldl -lm -lpthread
    run --separate-stderr bounded LD_PRELOAD="$SHIM" ./own_malloc
    routes_device_alone_and_blames own_malloc
}
