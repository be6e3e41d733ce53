#!/usr/bin/env bats
# What RDMA and collective libraries do with a routed block.
load helpers
load helpers/paging

setup() {
    paging_setup
    use_sim 13050
    export MMSHIM_VRAM_LIMIT=32M KIND=device SIM_LAG=200
}

# stays [NAME=VALUE...] PROGRAM SCENARIO: others move between its marks, and its block does not.
stays() {
    shimmed "$@"
    assert_status 0
    assert_equal "$stderr" ''
    between_marks
    SIM_LOG=marked sim_logged '^cuMemUnmap'
    SIM_LOG=marked sim_logged "^cuMemUnmap .*address=$output " 0
}

@test "SYNC_MEMOPS and the buffer ID are each block's own, and survive moves but not a free" {
    for placement in native paged pinned managed; do
        quietly_gives '' MMSHIM_PLACEMENT=$placement MMSHIM_THRESHOLD=1 network_cards flag_and_id
    done
}

@test "a block that has settled in the CPU's pages keeps its attributes, and can be exported" {
    quietly_gives '' network_cards flag_in_place
    # As while those pages are not pinned.
    quietly_gives '' SIM_FAIL_CALL=cuPointerGetAttribute SIM_FAIL_CODE=1 network_cards flag_in_place
}

@test "with that flag blocking calls do not return early, and setting it waits for those that have" {
    quietly_gives '' network_cards flagged_transfers
}

@test "an evicted block of each source can be exported as a dma-buf, and then stays" {
    for kind in device pooled mapped; do
        for access in on off; do
            stays KIND=$kind MMSHIM_CPU_ACCESS=$access network_cards dma_buf
        done
    done
}

@test "so does one whose peer-to-peer tokens were asked for, which also sets SYNC_MEMOPS" {
    for kind in device pooled mapped; do
        stays KIND=$kind network_cards tokens
        stays KIND=$kind IN_LIST=1 network_cards tokens
    done
}

@test "a request that the driver would refuse leaves the block to the CPU" {
    quietly_gives '' network_cards refusals
}

@test "so can it be bound to a multicast group or an endpoint, by address or by handle" {
    for call in cuMulticastBind{Addr,Mem}{,_v2} cuLogicalEndpointBind{Addr,Mem}; do
        stays CALL="$call" network_cards bind
    done
}

@test "a paged block is fit for RDMA as a native one is. Of any other a message names the rule" {
    as_without_shim network_cards fitness
    assert_equal "${lines[*]} $stderr" '1 0 '
    for placement in pinned managed; do
        gives '0 1' MMSHIM_PLACEMENT=$placement network_cards fitness
        assert_contains "$stderr" "a $placement block is unfit for GPUDirect RDMA"
        assert_contains "$stderr" 'min_size = 8388608, max_size = 8388608, placement = native'
    done
}

@test "a paged block that cannot change its memory is left to the driver, with the same message" {
    gives '0 1' READ_ONLY=1 network_cards fitness
    assert_contains "$stderr" 'a paged block is unfit for a dma-buf'
}
