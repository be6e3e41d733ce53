#!/usr/bin/env bats
load helpers
load helpers/policy

one_rule() {
    write_policy named '[rule a]' 'advise = read-mostly' "$@"
}

@test "the first matching rule wins, and a stronger layer's rules come first" {
    write_policy site '[rule site]' 'placement = pinned'
    write_policy user '[rule user]' 'min_size = 1G' 'placement = pinned'
    write_policy named '[rule first]' 'min_size = 4G' 'placement = native' \
        '[rule second]' 'min_size = 2G' 'placement = paged'
    assert_match rule=first device 4G
    assert_match rule=second device 2G
    assert_match rule=user device 1G
    assert_match rule=site device 2M
}

@test "a rule with no source matches all but the program's own managed memory" {
    one_rule
    for source in malloc device pool vmm; do
        assert_match rule=a "$source" 2M
    done
    assert_match rule=none managed 2M
}

@test "a rule reaches below the threshold only as far as its min_size" {
    one_rule
    assert_match rule=none device 2097151
    MMSHIM_THRESHOLD=1M assert_match rule=a device 1M
    one_rule 'source = malloc' 'min_size = 4096' 'max_size = 8192'
    assert_match rule=none malloc 4095
    assert_match rule=a malloc 4096
    assert_match rule=a malloc 8192
    assert_match rule=none malloc 8193
    assert_match smallest=4096 malloc 1
    assert_match smallest=2097152 device 1
}

@test "a rule for managed memory has no floor" {
    one_rule 'source = managed, device' 'max_size = 1K'
    assert_match rule=a managed 1
    assert_match rule=none device 1
}

@test "a native heap is never looked at, unless a rule routes some of it" {
    export MMSHIM_MALLOC=native
    assert_match smallest=18446744073709551615 malloc 1
    one_rule 'min_size = 1G' 'placement = pinned'
    assert_match smallest=1073741824 malloc 1
}

@test "an unknown rank, device or vendor matches only rules that name none" {
    one_rule 'rank = 0' 'device = 0' 'vendor = amd'
    assert_match rule=a device 2M rank=0 device=0 vendor=amd
    assert_match rule=none device 2M device=0 vendor=amd
    assert_match rule=none device 2M rank=0 vendor=amd
    assert_match rule=none device 2M rank=0 device=0
    assert_match rule=none device 2M rank=0 device=0 vendor=nvidia
}

@test "a glob matches the base name or the whole path" {
    one_rule 'program = sim*'
    assert_match rule=a device 2M program=/opt/bin/simulate
    assert_match rule=none device 2M program=/sim/bin/other
    assert_match rule=none device 2M program=Simulate
    assert_match rule=none device 2M
    one_rule 'program = /opt/*'
    assert_match rule=a device 2M program=/opt/bin/simulate
}

@test "a library matches on any frame, whatever version follows its .so" {
    one_rule 'library = libfoo.so.1'
    assert_match rule=a device 2M library=/lib/libc.so.6 library=/lib/libfoo.so.1.2.3
    assert_match rule=none device 2M library=/lib/libfoo.so.12
    one_rule 'library = libfoo.so'
    assert_match rule=a device 2M library=/lib/libfoo.so.12
    assert_match rule=none device 2M library=/lib/libfoo.so.old library=/lib/libfoo2.so
}

@test "device buffers of NCCL, RCCL and UCX stay native unless a rule says otherwise" {
    assert_match rule=built-in-nccl vmm 2M library=/lib/libnccl.so.2
    assert_match rule=built-in-rccl device 2M library=librccl.so.1
    for library in libucp.so.0 libuct_cuda.so.0 libucs-1a2b3c.so.0.0.0; do
        assert_match rule=built-in-ucx pool 2M "library=/lib/$library"
    done
    assert_match rule=none device 2M library=libucsd.so
    assert_match rule=none malloc 2M library=libnccl.so.2
    one_rule 'library = libnccl*'
    assert_match rule=a device 2M library=libnccl.so.2
}

@test "the stack is asked for only when it can change the answer" {
    assert_match stack=1 device 2M
    assert_match stack=0 device 1M
    assert_match stack=0 malloc 2M
    one_rule 'rank = 1'
    assert_match stack=1 device 2M
    one_rule
    assert_match stack=0 device 2M
}

@test "under placement = paged, only the user's rules make a pool's request read the stack" {
    assert_match stack=1 pool 2M
    export MMSHIM_PLACEMENT=paged
    assert_match stack=0 pool 2M
    assert_match rule=none pool 2M library=libnccl.so.2
    assert_match stack=1 device 2M
    one_rule 'library = libnccl*'
    assert_match stack=1 pool 2M
}
