#!/usr/bin/env bats
# Paged blocks that two processes share. Each has a simulated card of its own.
load helpers
load helpers/paging
load helpers/faults

setup() {
    paging_setup
}

neither_left_anything() {
    sim_left_nothing
    SIM_LOG=other.log sim_left_nothing
}

both_paged_within_limit() {
    has_paged
    assert_json other.json 'r["paging"]["bytes_in"] > 0 and r["paging"]["bytes_out"] > 0'
    peak_is_within 16
    SIM_LOG=other.log peak_is_within 16
    neither_left_anything
}

# exported_from DEVICE MIB: where the frame is that the owner made for sharing. The host is -1.
exported_from() {
    local handle
    handle=$(sed -En 's/^cuMemExportToShareableHandle handle=(\w+) .* -> 0 .*/\1/p' "$SIM_LOG" | head -n 1)
    assert_matches "$(sed '/^cuMemExportToShareableHandle/q' "$SIM_LOG" | grep "^cuMemCreate .*handle=$handle " | tail -n 1)" \
        "size=$(($2 << 20)) .*device=$1 "
}

@test "two processes write one block, and both go on paging within the limit" {
    for setting in MMSHIM_PAGING={auto,safe,overlap} MMSHIM_CPU_ACCESS=off SIM_INDUCTOR=1; do
        quietly_gives '' "$setting" sharing_owner plain
        both_paged_within_limit
        exported_from 0 4
    done
    quietly_gives '' MMSHIM_REACH=all sharing_owner plain
}

@test "a block that is evicted, or that fills most of the limit, is shared from the card" {
    for size in 4 14; do
        quietly_gives '' sharing_owner evicted ${size}M
        both_paged_within_limit
        exported_from 0 $size
    done
}

@test "so is one that is exported while other blocks are on their way" {
    quietly_gives '' MMSHIM_PAGING=overlap SIM_LAG=1000 sharing_owner amid_moves
}

@test "blocks are exported while another thread's kernels use them" {
    for setting in MMSHIM_PAGING={safe,overlap} SIM_INDUCTOR=1; do
        gives '' "$setting" sharing_owner beside_kernels
        peak_is_within 16
        sim_left_nothing
    done
}

@test "a block that the card cannot keep is shared from the host, with a message" {
    gives '' sharing_owner evicted 22M
    said_once 'exported block of 22 MiB' 'stays on the host' vram_limit
    both_paged_within_limit
    exported_from -1 22
}

@test "what the CPU has written is shared, and a later touch gets a message" {
    quietly_gives '' sharing_owner written_by_cpu
    quietly_gives '' sharing_owner settled
    assert_json report.json 'r["cpu"]["bytes_settled"] > 0'
    neither_left_anything
    shimmed sharing_owner touched_afterwards
    assert_status 139
    assert_contains "$stderr" 'exported or open to another GPU'
}

@test "MPI, UCX and NCCL take no block from the CPU, and share those that it cannot touch" {
    while read -r library way memory; do
        cp "$BUILD/tests/neighbours/transport.so" "$library"
        for reach in none all; do
            gives copied MMSHIM_REACH=$reach sharing_sent "./$library" "$way" "$memory"
            said_once 'cpu_access = off'
        done
        quietly_gives shared MMSHIM_CPU_ACCESS=off sharing_sent "./$library" "$way" "$memory"
    done <<<'libmpi.so.40 exports_at_once plain
        libuct_cuda.so.0 asks_first plain
        libuct_cuda.so.0 asks_first mapped
        libnccl.so.2 exports_handle mapped'
    quietly_gives shared sharing_sent ./libuct_cuda.so.0 asks_first exported
    quietly_gives shared sharing_sent "$BUILD/tests/neighbours/transport.so" asks_first plain
}

@test "an export waits for a peer's kernel that has a hidden pointer" {
    gives '' sharing_owner peer_at_work
    policy '[rule huge]' 'min_size = 1G' 'placement = native'
    gives '' sharing_owner peer_at_work_in_pause
}

@test "a peer reaches the block, whether its access comes before the export or after" {
    gives '' sharing_owner with_peer
    gives '' sharing_owner peer_afterwards 8M
    gives '' sharing_importer from_peer
}

@test "a block has one handle, from any of its bytes, which its owner cannot open" {
    quietly_gives '' sharing_owner same_handle
}

@test "small blocks of one slab are shared each by itself" {
    export MMSHIM_THRESHOLD=0
    gives apart sharing_owner small_blocks
    gives beside MMSHIM_CPU_ACCESS=off sharing_owner small_blocks
    gives '801 0' sharing_owner touched_neighbour
    said_once 'the CPU uses the small blocks beside it' 'placement = native'
}

@test "after a free or a reset the importer keeps its data, and the handle is stale" {
    gives '' sharing_owner ended
    assert_contains "$stderr" 'it has been freed'
    neither_left_anything
}

@test "an importer that is killed or stopped holds nobody up" {
    quietly_gives '' sharing_owner importer_killed
    sim_left_nothing
}

@test "an owner that is killed or replaced leaves the data, and its handle is stale" {
    for scenario in owner_killed owner_execs; do
        gives 400 sharing_importer $scenario
        said_once 'its owner has ended'
        sim_left_nothing
    done
}

@test "an owner that is exiting makes no call beside its driver's shutdown" {
    gives 400 sharing_owner opened_at_exit
    said_once 'its owner is exiting'
    sim_logged '^cuMemExportToShareableHandle ' 0
}

@test "a failure of the owner's GPU is not given to the importer as its own" {
    for code in 4 700; do
        gives 400 SIM_FAIL_CALL=cuMemExportToShareableHandle SIM_FAIL_CODE=$code sharing_importer refused
        said_once 'its GPU has failed'
    done
}

@test "an owner that is stopped leaves the data, and an open gives up" {
    gives 205 sharing_importer owner_stopped
    said_once 'may be stopped'
}

@test "the importer needs mmshim, under any placement" {
    quietly_gives 1 sharing_owner without_shim
    quietly_gives 0 sharing_owner with_native_placement
}

@test "the driver's own handles go to the driver" {
    quietly_gives 801 sharing_importer refused MMSHIM_PLACEMENT=native
    sim_logged '^cuIpcOpenMemHandle_v2 ' 1
}

@test "another user is given nothing" {
    setpriv --reuid 65534 true 2>/dev/null || skip "this user cannot become another"
    gives 800 SIM_LOG= sharing_importer as_another_user
    said_once 'another user'
    SIM_LOG=other.log sim_logged '^cuMemExportToShareableHandle ' 1
}

@test "a handle with one bit changed is refused" {
    gives '' sharing_importer damaged
    SIM_LOG=other.log sim_logged '^cuMemExportToShareableHandle ' 1
}

@test "opens are counted, on many threads too" {
    quietly_gives unknown sharing_importer twice
    sim_logged '^cuMemImportFromShareableHandle ' 1
    quietly_gives '' sharing_importer on_many_threads
    sim_left_nothing
}

@test "an opened block is device memory to queries and copies, wherever it is" {
    for limit in 16M 4M; do
        gives device sharing_importer described MMSHIM_VRAM_LIMIT=$limit
        gives '' sharing_importer copied MMSHIM_VRAM_LIMIT=$limit
        sim_left_nothing
    done
    said_once 'stays on the host'
}

@test "misuse of an opened block gets an error, and harms nothing" {
    quietly_gives '1 1 1 1 1 1 1 1 201' sharing_importer misused
    sim_left_nothing
}

@test "an opened block ends with its context, and outlives a fork" {
    quietly_gives unknown sharing_importer context_ends
    sim_left_nothing
    quietly_gives '' sharing_importer forks
}

@test "an export keeps no descriptor, and a lack of them is an error that passes" {
    gives '' sharing_owner descriptors 2M
    gives '304 304' SIM_LOG= sharing_owner out_of_descriptors
    assert_contains "$stderr" 'one more socket'
    assert_contains "$stderr" 'ulimit -n'
    gives '304 304' SIM_LOG= sharing_importer out_of_descriptors
    said_once 'Too many open files'
}

@test "an export beside a kernel that does not end gives up, and works later" {
    gives 801 sharing_owner endless_kernel
    said_once 'has not ended'
}

@test "an export never spoils a capture, and the graph finds the shared block" {
    quietly_gives 0 sharing_owner in_capture
    gives 801 MMSHIM_CPU_ACCESS=off sharing_owner in_capture
    said_once 'graph capture'
}

@test "a block that cannot change its memory is refused with a rule, and is unharmed" {
    gives 801 sharing_owner locked
    said_once "must stay in the CPU's pages"
    gives 1 sharing_owner with_other_rights
    said_once 'cannot be exported for IPC'
    gives 801 sharing_handles mapped_twice
    said_once 'holds its present memory'
    gives 2 MMSHIM_HOST_LIMIT=16M sharing_owner refused 22M
    assert_matches "$stderr" 'host_limit leaves no space for its copy.* min_size = 23068672'
}

@test "no failed call of the driver's loses a byte of a block that is being exported" {
    for_every_call '' 2 ends_somehow sharing_owner alone
    assert_equal "$(<out)" 0
    gives 801 SIM_FAIL_CALL=cuMemUnmap SIM_FAIL_CODE=801 sharing_owner refused
}

@test "a handle is shared whether it is mapped or not, with any process" {
    for scenario in mapped unmapped; do
        for importer in MMSHIM_PLACEMENT=paged LD_PRELOAD=; do
            quietly_gives '' sharing_handles $scenario $importer
            has_paged
            peak_is_within 16
            sim_left_nothing
        done
        quietly_gives '' MMSHIM_PLACEMENT=pinned sharing_handles $scenario
    done
}

@test "a handle that was never mapped needs no context and no copy" {
    quietly_gives '' sharing_handles never_mapped
    exported_from 0 12
    sim_logged '^cuMemcpyAsync |^cuCtxCreate' 0
    sim_left_nothing
}

@test "a handle whose export has failed can still be used" {
    for setting in TOUCH=1 MMSHIM_CPU_ACCESS=off; do
        gives 801 $setting SIM_FAIL_CALL=cuMemCreate SIM_FAIL_AT=4 SIM_FAIL_CODE=801 sharing_handles refused
        said_once 'the driver refuses'
    done
}

@test "a kernel reaches past the shared part of a segment" {
    for setting in MMSHIM_PAGING=overlap SIM_INDUCTOR=1; do
        quietly_gives '' $setting sharing_handles part_of_segment
        has_paged
    done
}

@test "fabric handles are offered only where the driver has them" {
    for placement in paged pinned; do
        quietly_gives 1 MMSHIM_PLACEMENT=$placement sharing_handles best_type
        quietly_gives 8 MMSHIM_PLACEMENT=$placement SIM_FABRIC=1 sharing_handles best_type
    done
}

@test "misuse of an export gets the driver's own errors" {
    as_without_shim sharing_handles misused
    assert_equal "$stderr" ''
}
