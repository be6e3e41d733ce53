#!/usr/bin/env bats
# With the Nth driver call failed, for every N, the heap keeps its contents and the program goes on.
load helpers
load helpers/sim
load helpers/heap
load helpers/faults

ends_well() {
    ((status == 0)) || echo "status $status: $(<err)"
}

# The limit leaves the cache no room, so that frees reach the driver.
sweep() {
    for_every_call '' 999 ends_well MMSHIM_THRESHOLD=64K MMSHIM_HOST_LIMIT=900K MMSHIM_LOG=quiet \
        MMSHIM_PLACEMENT=native "$@" "$HEAP/faults" whole_life
}

@test "a managed heap" {
    sweep MMSHIM_ADVISE=preferred-device MMSHIM_PREFETCH=alloc
}

@test "a pinned heap" {
    sweep MMSHIM_MALLOC=pinned
}

@test "a system heap" {
    sweep SIM_PLATFORM=hmm MMSHIM_ADVISE=preferred-device
}
