#!/usr/bin/env bats
# A process with two releases of cuBLAS. A handle of one would crash the other.
load helpers

setup() {
    cd "$BUILD/tests/compat" || return
}

# With and without the shim. $AT_START is loaded as if the program linked it.
reaches() {
    local expected=$1 shim
    shift
    for shim in '' "$SHIM"; do
        run timeout 20 env LD_PRELOAD="$shim ${AT_START-}" ./releases "$@"
        echo "${shim:-native}: $output"
        [ "$output" = "$expected done" ]
    done
}

@test "libraries under RTLD_LOCAL each reach their own cuBLAS" {
    reaches '12 13 12' local ./user-12.so local ./user-13.so local ./user-12.so
}

@test "a global cuBLAS does not get the calls for another release" {
    reaches '12 13 12' global ./user-12.so local ./user-13.so local ./user-12.so
}

@test "nor does one that was there at start-up" {
    AT_START=./user-12.so reaches '12 13 12' local ./user-12.so local ./user-13.so local ./user-12.so
    AT_START='./user-12.so ./user-13.so' reaches '13 12' local ./user-13.so local ./user-12.so
}

@test "what dlsym gave stays its release's when another is loaded" {
    reaches 'found:12 13' find ./libcublas.so.12 global ./user-13.so
}

@test "calls to one release during the loading of another do not bind the second's callers" {
    for _ in {1..20}; do reaches '12 13' busy ./user-12.so local ./user-13.so; done
}
