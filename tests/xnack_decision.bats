#!/usr/bin/env bats
# What `mmshim xnack` decides from the topology, the program's code objects and the environment.
load helpers
load helpers/hip

GUESS_ON="HSA_XNACK=1 MMSHIM_XNACK_GUESS=1 SCALE_AMD_XNACK=1"

# decides CHANGES REASON [PROGRAM]
decides() {
    assert_equal "$(LD_PRELOAD=$MOCK_KFD "$MMSHIM" xnack "${@:3}" | sort | xargs)" "$1"
    assert_contains "$(LD_PRELOAD=$MOCK_KFD "$MMSHIM" xnack --why "${@:3}")" "$2"
}

@test "xnack auto: on for an MI210 and an MI300X, alone or together" {
    for gpus in mi210 mi300x "mi210 mi300x"; do
        # shellcheck disable=SC2086 # a list
        use_gpus $gpus
        decides "$GUESS_ON" "is on because every GPU supports it"
    done
}

@test "xnack auto: an MI100 needs the boot option" {
    use_gpus mi100
    decides "" "gfx908 GPU needs the boot option amdgpu.noretry=0"
    echo 0 >topology/noretry
    decides "$GUESS_ON" "is on"
}

@test "xnack auto: left alone for RDNA, a mix, a kernel without SVM, and no GPU" {
    use_gpus rx6800
    decides "" "gfx1030 GPU has no XNACK"
    use_gpus mi210 rx6800
    decides "" "gfx1030 GPU has no XNACK, and all that the process can open must agree"
    ROCR_VISIBLE_DEVICES=0 decides "" "must agree"
    use_gpus no-svm
    decides "" "no shared virtual memory"
    use_gpus
    decides "" "there is no AMD GPU"
}

@test "xnack auto: a GPU that the job cannot read has no say, and an unknown one is not guessed at" {
    use_gpus rx6800 mi210
    rm topology/nodes/1/properties
    mkdir topology/nodes/1/properties
    decides "$GUESS_ON" "is on"
    sed -i /gfx_target_version/d topology/nodes/2/properties
    decides "" "not known to have XNACK"
}

@test "xnack auto: the user's variables stand" {
    use_gpus mi210
    HSA_XNACK=0 decides "" "is off because the environment has HSA_XNACK=0"
    HSA_XNACK=true decides "" "neither 0 nor 1"
    HSA_XNACK='' decides "$GUESS_ON" "is on"
    SCALE_AMD_XNACK=0 decides "HSA_XNACK=1 MMSHIM_XNACK_GUESS=1" "is on"
    HSA_XNACK=0 SCALE_AMD_XNACK=1 MMSHIM_XNACK_GUESS=1 decides "MMSHIM_XNACK_GUESS SCALE_AMD_XNACK" "is off"
}

@test "xnack auto: only code for the GPUs that are present counts" {
    use_hip 6
    decides "" "built for xnack- only" "$HIP_BIN/6/mode-off"
    for program in mode mode-on mode-both; do
        decides "$GUESS_ON" "is on" "$HIP_BIN/6/$program"
    done
    use_gpus mi100
    echo 0 >topology/noretry
    decides "$GUESS_ON" "is on" "$HIP_BIN/6/mode-off"
    decides "" "built for xnack- only" "$HIP_BIN/6/mode-both"
}

# with_section NAME FILE: makes ./program, which has that file as a section.
with_section() {
    objcopy --add-section "$1=$2" "$MMSHIM" program
}

@test "xnack auto: every bundle counts, as does OpenMP's code; compressed or damaged code is safe" {
    use_hip 6
    for kind in any off; do
        objcopy -O binary -j .hip_fatbin "$HIP_BIN/kernel-$kind.o" "$kind"
    done
    { cat any && head -c 1234 /dev/zero && cat off; } >both
    with_section .hip_fatbin both
    decides "" "built for xnack- only" program
    with_section .llvm.offloading off
    decides "" "built for xnack- only" program

    echo CCOB.... >compressed
    with_section .hip_fatbin compressed
    decides "" "compressed" program
    { head -c 24 off && head -c 99 /dev/zero | tr '\0' '\377'; } >damaged
    with_section .hip_fatbin damaged
    decides "$GUESS_ON" "is on" program
    decides "$GUESS_ON" "is on" no-such-file
}

@test "xnack on, off and inherit; a dry run and a disabled shim change nothing" {
    use_gpus mi210
    HSA_XNACK=0 MMSHIM_XNACK=on decides "HSA_XNACK=1 SCALE_AMD_XNACK=1" "xnack = on"
    HSA_XNACK=1 MMSHIM_XNACK_GUESS=1 MMSHIM_XNACK=off decides \
        "CUDF_PANDAS_BYPASS_XNACK_CHECK=1 HSA_XNACK=0 MMSHIM_XNACK_GUESS SCALE_AMD_XNACK=0" "xnack = off"
    MMSHIM_XNACK=inherit decides "" "left to the driver"
    MMSHIM_DRY_RUN=on decides "" "is on"
    MMSHIM_DISABLE=on decides "" "left to the driver"
}

@test "mmshim xnack: a bad policy and bad usage" {
    run -78 env MMSHIM_XNACK=maybe "$MMSHIM" xnack
    assert_contains "$output" MMSHIM_XNACK
    run -64 "$MMSHIM" xnack one two
    assert_contains "$output" "one program at most"
}
