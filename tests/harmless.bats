#!/usr/bin/env bats
# No message ends a job, stalls it or lands in its data; nor does a fork in a signal handler hang.
load helpers
load helpers/sim
load helpers/heap

survives() {
    as_executable harmless "$1" MMSHIM_PLACEMENT=pinned MMSHIM_HOST_LIMIT=4M "${@:2}"
    assert_status 0
}

@test "a message that has no reader raises no signal, and takes none of the program's" {
    survives reader_has_gone
    survives peer_has_gone
    survives own_signal_stays_pending
}

@test "nor does one that would pass the limit on file size" {
    survives at_size_limit SIM_LOG=
    survives at_size_limit SIM_LOG= MMSHIM_LOG_FILE=full.log
    assert_equal "$(wc -c <full.log)" 4096
}

@test "a log file that is a FIFO without a reader gives way to stderr" {
    mkfifo log.fifo
    survives warn MMSHIM_LOG_FILE=log.fifo
    assert_contains "$stderr" "cannot open log_file"
    assert_contains "$stderr" "would pass host_limit"
}

@test "a relative log_file stays in the folder where the job started" {
    mkdir data
    survives warn_elsewhere MMSHIM_LOG_FILE=job.log
    assert_contains "$(cat job.log)" "would pass host_limit"
    [[ ! -e data/job.log ]]
}

@test "a reader that stalls holds the job up once, and then learns what it has missed" {
    survives reader_stalls MMSHIM_LOG=info
    assert_matches "${lines[0]}" '^mmshim: 5[0-9] messages could not be written$'
    assert_contains "${lines[1]}" "device block of 8388608 bytes"
}

@test "no message goes to a data file that has got descriptor 2" {
    survives data_gets_descriptor_2
    assert_equal "$(<data)" ""
}

@test "messages follow a stderr that the program redirects, whatever its child does" {
    survives redirects
    assert_contains "$(<messages)" "would pass host_limit"
}

@test "a signal handler can fork, wherever in mmshim the signal came" {
    for setting in MMSHIM_LOG=warn MMSHIM_REPORT=report.json MMSHIM_MALLOC=paged; do
        survives forks_in_handler MMSHIM_MALLOC=pinned "$setting"
    done
}

@test "with threshold = 0, small blocks share pages, and fit a tight ulimit -v" {
    for heap in auto pinned managed paged; do
        for scenario in small_blocks_share_pages small_blocks_under_limit; do
            as_executable harmless $scenario MMSHIM_THRESHOLD=0 MMSHIM_MALLOC=$heap
            assert_status 0
        done
    done
}

@test "a module file's variables leave the job routed" {
    for name in ROOT HOME DIR VERSION PREFIX; do
        survives warn "MMSHIM_$name=/opt/mmshim"
    done
}
