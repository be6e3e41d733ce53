#!/usr/bin/env bats
# Paged stream-ordered blocks are pieces of a few large ones, reused in stream order.
load helpers
load helpers/paging
load helpers/faults

setup() {
    paging_setup
    export MMSHIM_THRESHOLD=4K MMSHIM_VRAM_LIMIT=64M
}

passes() {
    quietly_gives '' "${@:2}" paging_pool "$1"
}

never_used_the_host() {
    assert_equal "$(sim_summary peak_host)" 0
}

@test "a warm loop gets the same addresses, and only asks the driver where it is" {
    for scenario in warm_loop warm_legacy_loop warm_per_thread_loop; do
        passes $scenario MMSHIM_VRAM_LIMIT=200M
        between_marks
        assert_equal "$(grep -Ev '^cu(CtxGetCurrent|CtxGetDevice|StreamGetCtx|DeviceGetMemPool|StreamSynchronize|MemFreeAsync .*address=0 )' marked | head -3)" ''
        (($(wc -l <marked) <= 2000 * 8)) || fail "$(wc -l <marked) calls for 2000 blocks"
        rows_are 'pool paged policy 5000'
        reported 'r["routed"]["live"]' 0
    done
}

@test "free bytes are split and joined, by best fit" {
    passes splits_and_joins
    passes best_fit
}

@test "small blocks lie together, and apart from large ones" {
    passes small_blocks_lie_apart
}

@test "each block has its own range, and the bytes around it are nobody's" {
    passes neighbours
    assert_equal "$(sim_count '^cuMemFree')" 0
    reported 'r["routed"]["live"]' 70001
}

@test "the pager is told of each block and each free" {
    SHIM=$BUILD/tests/compat/spy.so shimmed paging_pool notices
    assert_status 0
    assert_equal "$output" "$stderr"
}

@test "a plain free does not hand out bytes whose earlier free is still queued" {
    passes plain_free_of_queued_bytes
}

@test "a new thread does not inherit the stream of one that has ended" {
    passes successor_of_a_thread
}

@test "a free on the legacy stream orders the blocking streams" {
    passes legacy_free_orders_blocking_streams
}

@test "so it does a per-thread stream, once there has been work on one" {
    for row in launch:1 handle:1 blocking:1 memset:1 elsewhere:0; do
        passes legacy_free_after_own_stream FORM=${row%:*}
        between_marks
        assert_equal "$(grep -c '^cuEventRecord .*stream=legacy' marked)" "${row#*:}"
    done
}

@test "looking for another stream's bytes adds no dependency, and spoils no capture" {
    passes no_new_dependency
    passes beside_a_capture
}

@test "at host_limit, bytes pass between streams of every kind, and to plain blocks" {
    gives '' MMSHIM_VRAM_LIMIT=8M MMSHIM_HOST_LIMIT=8M paging_pool from_stream_to_stream
    said_once 'a pool block of 20 MiB would pass host_limit'
    sim_left_nothing
}

@test "a destroyed stream's bytes come free while another stream is still busy" {
    passes destroyed_stream MMSHIM_VRAM_LIMIT=12M MMSHIM_HOST_LIMIT=4M
}

@test "threads pass blocks from stream to stream, while those are paged" {
    for setting in 8M/on 8M/off 200M/on; do
        passes many_streams MMSHIM_VRAM_LIMIT=${setting%/*} MMSHIM_CPU_ACCESS=${setting#*/}
        sim_left_nothing
    done
}

@test "a job whose blocks fit does not page for the pool's slack" {
    passes fits MMSHIM_VRAM_LIMIT=16M SIM_LAG=0
    reported 'r["paging"]["bytes_in"] + r["paging"]["bytes_out"]' 0
    passes fills_the_limit MMSHIM_VRAM_LIMIT=1200M SIM_CARD=2G
    never_used_the_host
}

@test "a trim gives back what is free, down to what it is told to keep" {
    passes trims
    passes destroyed_pool
}

@test "a synchronisation gives back what is free beyond the release threshold" {
    passes release_threshold
}

@test "a native block on a full card gets the pool's free memory" {
    passes native_on_a_full_card SIM_CARD=64M MMSHIM_HOST_LIMIT=2M
}

@test "a program may have any number of pools" {
    passes many_live_pools
    rows_are 'pool paged policy 1'
}

@test "the CPU touches blocks that share a page" {
    passes cpu_shares_a_page
}

@test "a driver call that fails loses no data and leaves nothing behind" {
    export MMSHIM_VRAM_LIMIT=8M MMSHIM_LOG=quiet SIM_LAG=200 KEEPS_EVENTS=1
    for_every_call '' 999 ends_clean paging_pool a_little_of_each
}
