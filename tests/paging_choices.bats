#!/usr/bin/env bats
# What the pager chooses to move, and when.
load helpers
load helpers/paging

setup() {
    paging_setup
}

seldom_makes_frames() {
    local made moves
    between_marks
    made=$(SIM_LOG=marked sim_count '^cuMemCreate ')
    moves=$(SIM_LOG=marked sim_count '^cuMemcpyAsync ')
    ((made * 12 < moves)) || fail "$made frames were made for $moves moves"
}

@test "a settled loop over blocks of several sizes reuses its frames" {
    MMSHIM_VRAM_LIMIT=128M in_both_modes paging_layers '' seldom_makes_frames
}

# The copies that start while the program sleeps between its marks.
copies_in_sleep() {
    gives '' SIM_INDUCTOR=1 MMSHIM_VRAM_LIMIT=128M MMSHIM_PAGING="$1" paging_layers sleeps
    between_marks
    copies=$(awk '/^cuCtxSynchronize/ { sleeps = 1 } /^cuCtxGetDevice .*from=program/ { sleeps = 0 }
        sleeps && /^cuMemcpyAsync / { n++ } END { print n + 0 }' marked)
}

@test "the mover fetches ahead while the program makes no call, except under safe" {
    copies_in_sleep safe
    assert_equal "$copies" 0
    copies_in_sleep auto
    ((copies > 4)) || fail "$copies copies"
}

@test "a chunk that was only read since it came is not written back" {
    cp "$BUILD/tests/compat/cublas.so" libcublas.so.13
    quietly_gives '' SIM_INDUCTOR=1 paging_inputs
    assert_json report.json 'r["paging"]["bytes_out"] * 3 < r["paging"]["bytes_in"]'
    quietly_gives '' SIM_INDUCTOR=1 MMSHIM_PAGING=safe paging_inputs
    assert_json report.json 'r["paging"]["bytes_out"] >= r["paging"]["bytes_in"] > 100 << 20'
}

@test "but what any kernel, copy or the CPU wrote in it is" {
    cp "$BUILD/tests/compat/cublas.so" libcublas.so.13
    for writer in known hidden copy cpu; do
        for told in '' 1; do
            quietly_gives '' SIM_INDUCTOR=1 WRITER=$writer TOLD=$told paging_inputs
            has_paged
        done
    done
    quietly_gives '' SIM_INDUCTOR=1 WRITER=wide paging_inputs
    has_paged
}

# A busy host can stall a simulated kernel, so a few of the 48 launches may pause.
@test "overlap does not take a slow copy for stalled work, and pause" {
    gives '' MMSHIM_PAGING=overlap SIM_COPY_LAG=25000 paging_hazards late_copies
    has_paged
    assert_json report.json 'r["paging"]["pauses"] < 10'
}

@test "blocks stay where they are for a kernel that is fast on host memory" {
    gives '' paging_sweeps
    assert_json report.json 'r["paging"]["bytes_in"] > 300 << 20'
    # 2 MiB in 45 us is the link's speed.
    gives '' SIM_ELAPSED=45 paging_sweeps
    assert_json report.json 'r["paging"]["bytes_in"] < 60 << 20 and r["paging"]["bytes_used_in_place"] > 250 << 20'
}

@test "a block that launch after launch uses comes to the card, though its kernel seemed to cost nothing" {
    gives '' SIM_ELAPSED=1 paging_sweeps 20
    assert_json report.json 'r["paging"]["bytes_in"] > 24 << 20'
}

@test "a launch finds the handle that is mapped at its address now" {
    shimmed paging_remap
    assert_status 0
    between_marks
    SIM_LOG=marked sim_logged "^cuMemUnmap .* address=$output " 1
}
