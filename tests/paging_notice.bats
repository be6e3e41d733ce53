#!/usr/bin/env bats
# The line that says that a job has started to page, and the summary at exit.
# shellcheck disable=SC2154 # the helpers set notice
load helpers
load helpers/comgr
load helpers/hip
load helpers/paging
load helpers/report

setup() {
    paging_setup
}

# shellcheck disable=SC2016 # the backquotes are the message's
says_over() {
    assert_equal "$notice" "mmshim: paging has started: the job holds $1. "'`mmshim top` shows what this costs'
}

@test "a job over vram_limit says once how far over all of its blocks are, in each mode and under strict" {
    for setting in PAGING={auto,safe,overlap} STRICT=on; do
        quietly_gives '' "MMSHIM_$setting" paging_loop cycle 3 8 8 8 4
        says_over '28 MiB on GPU 0, 12 MiB more than the 16 MiB that vram_limit allows'
    done
}

@test "a job over the card's own size blames the card" {
    for limit in auto 100% 62M; do
        quietly_gives '' SIM_CARD=64M SIM_CONTEXT=0 MMSHIM_VRAM_LIMIT=$limit paging_loop cycle 1 40 40
        says_over '80 MiB on GPU 0, 20 MiB more than the 60 MiB that the card has room for'
    done
}

@test "so does one whose managed blocks outgrow the card, however they are prefetched" {
    local over='80 MiB on GPU 0, 20 MiB more than the 60 MiB that the card has room for'
    quietly_gives '' SIM_CARD=64M SIM_CONTEXT=0 MMSHIM_PLACEMENT=managed MMSHIM_PREFETCH=launch paging_loop cycle 1 40 40
    says_over "$over"
    quietly_gives '' SIM_CARD=64M SIM_CONTEXT=0 MMSHIM_PLACEMENT=managed paging_loop cycle 1 40 40
    assert_contains "$notice" "$over. The driver moves these managed blocks"
    quietly_gives '' MMSHIM_PLACEMENT=managed paging_loop cycle 1 40 40
    assert_equal "$notice" ''
}

@test "a job that fits says nothing, also when its heap moves to the card" {
    quietly_gives '' paging_loop cycle 3 8 8
    assert_equal "$notice" ''
    quietly_gives right MMSHIM_MALLOC=paged report_job heap
    assert_equal "$notice" ''
}

@test "log = quiet silences the line, and log_file takes it" {
    quietly_gives '' MMSHIM_LOG=quiet paging_loop cycle 1 16 8
    assert_equal "$notice" ''
    quietly_gives '' MMSHIM_LOG_FILE=log paging_loop cycle 1 16 8
    assert_equal "$notice $(grep -c "$PAGING_NOTICE" log)" ' 1'
}

@test "paging by prefetch on AMD says it too, and only when the blocks do not fit" {
    cache_hip_compiles
    use_hip 6
    export MMSHIM_VRAM_LIMIT=64M MOCK_KFD_KERNEL_MS=1
    with_shim HSA_XNACK=1 MMSHIM_STRICT=on paging loop cycle 2 32 32 32
    notice=$(grep "$PAGING_NOTICE" log)
    says_over '96 MiB on GPU 0, 32 MiB more than the 64 MiB that vram_limit allows'
    assert_json report.json 'r["paging"]["stalls"] == sum(k["stalls"] for k in r["stalled_kernels"]) > 0'
    assert_json report.json 'r["paging"]["bytes_in"] == sum(b["bytes_in"] for b in r["busiest_blocks"])'
    with_shim HSA_XNACK=1 paging loop cycle 2 32 32
    run ! grep "$PAGING_NOTICE" log
}

@test "the summary gives the report's figures" {
    gives '' MMSHIM_SUMMARY=on MMSHIM_PAGING=safe paging_loop cycle 3 8 8 8 4
    assert_matches "${stderr_lines[0]}" "^mmshim: summary of paging_loop \(pid $(json report.json 'r["pid"]')\), which ran for [0-9]"
    assert_equal "${stderr_lines[1]}" 'mmshim:   routed   28 MiB in 4 requests; at the peak 28 MiB paged'
    assert_contains "${stderr_lines[2]}" "$(json report.json \
        '"moved    %d MiB to the card, %d MiB to the host" % (r["paging"]["bytes_in"] >> 20, r["paging"]["bytes_out"] >> 20)')"
    assert_matches "${stderr_lines[3]}" '^mmshim:   paging   cost about [0-9.]+ m?s, [0-9]+% of the run$'
    assert_equal "${#stderr_lines[@]}" 4
}

@test "the summary needs no report, outranks log = quiet, and counts refusals and the CPU's faults" {
    MMSHIM_REPORT=none MMSHIM_SUMMARY=on MMSHIM_LOG=quiet SLURM_JOB_ID=1 SLURM_PROCID=3 run tally gpu card \
        alloc device pinned policy "$MIB" pass device fail host-limit 4096 count cpu.faults 5 count cpu.waits 2 \
        count cpu.microseconds 30000 count cpu.bytes_to_cpu 2048 finish
    assert_contains "${lines[0]}" ', rank 3), '
    assert_equal "$(printf '%s\n' "${lines[@]:1}")" "mmshim:   routed   1 MiB in 1 request; at the peak 1 MiB pinned
mmshim:   refused  4 KiB in 1 request
mmshim:   moved    0 B to the card, 2 KiB to the host
mmshim:   faults   7 by the CPU, which waited 30 ms"
    assert_equal "$(echo ./*)" ./sim.log
}

@test "the summary rounds the share that is lost, as the report does" {
    for microseconds in {1..9}000; do
        MMSHIM_REPORT=r.json MMSHIM_SUMMARY=on run tally gpu card sleep 30 count paging.stall_microseconds "$microseconds" finish
        assert_contains "$output" "$(json r.json "'%d%% of the run' % ($microseconds / 10 / r['elapsed_ms'] + 0.5)")"
    done
}

@test "a process that used no GPU prints no summary, nor does a forked child" {
    quietly_gives ran MMSHIM_SUMMARY=on MMSHIM_MALLOC=pinned python3 -c 'bytearray(64 << 20); print("ran")'
    MMSHIM_REPORT=none MMSHIM_SUMMARY=on run tally gpu card fork finish exit finish
    assert_equal "$(grep -c 'summary of' <<<"$output")" 1
}

@test "a program's name cannot drive the terminal through the summary" {
    ln -s "$CUDA_PROGRAMS/paging_loop" $'a\e[2J\n\xff%s'
    gives '' MMSHIM_SUMMARY=on ./$'a\e[2J\n\xff%s' cycle 1 8
    assert_contains "${stderr_lines[0]}" 'summary of a\x1b[2J\x0a\xff%s (pid'
}
