#!/usr/bin/env bats
# The test machinery: counting, skipping and fetching.
load helpers

# A copy of the machinery, so that tests can give it recipes and test files.
setup() {
    common_setup
    mkdir -p tree/scripts/deps tree/tests
    cp -r "$ROOT"/scripts/{fetch-deps,run-tests,lib} tree/scripts
    cp "$ROOT/tests/helpers.bash" tree/tests
    export DEPS=$PWD/deps
}

# write_inner BODY...: one test for each.
write_inner() {
    local body number=0
    echo 'load helpers' >tree/tests/inner.bats
    for body; do
        printf '%s "t%d" {\n%s\n}\n' @test $((++number)) "$body" >>tree/tests/inner.bats
    done
}

# inner_tests CI: runs them in a bats that knows nothing of this one.
inner_tests() {
    env -i PATH="${PATH//"$BATS_LIBEXEC:"/}" DEPS="$DEPS" CI="$1" \
        tree/scripts/run-tests tree/tests/inner.bats
}

# run_inner CI BODY...
run_inner() {
    write_inner "${@:2}"
    run inner_tests "$1"
}

@test "the last line counts passes, failures and skips" {
    run_inner false true true 'assert_equal one two' 'skip why'
    assert_status 1
    assert_equal "${lines[-1]}" "2 passed, 1 failed, 1 skipped"
    assert_contains "$output" "saw: one"
}

@test "a result is shown before the next test ends" {
    write_inner true "until grep -q '^ok 1 ' '$PWD/shown'; do ((SECONDS < 30)) || return; sleep 0.1; done"
    inner_tests false >shown
    assert_equal "$(tail -n 1 shown)" "2 passed, 0 failed, 0 skipped"
}

@test "a failed fetch skips with its reason, and fails under CI" {
    echo 'require no-such-installer' >tree/scripts/deps/thing.sh
    run_inner false 'need_dep thing'
    assert_status 0
    assert_contains "$output" "# skip fetch-deps: thing: no-such-installer is not installed"
    run_inner true 'need_dep thing'
    assert_status 1
    assert_equal "${lines[-1]}" "0 passed, 1 failed, 0 skipped"
}

@test "two fetches at once run the recipe once" {
    echo "echo ran >>'$PWD/runs'; sleep 0.3" >tree/scripts/deps/thing.sh
    tree/scripts/fetch-deps thing 3>&- &
    tree/scripts/fetch-deps thing
    wait $!
    assert_equal "$(<runs)" ran
}

@test "an interrupted fetch or a changed recipe starts again from nothing" {
    mkdir -p deps/thing
    touch deps/thing/half
    echo "touch '$DEPS/thing/first'" >tree/scripts/deps/thing.sh
    tree/scripts/fetch-deps thing
    assert_equal "$(ls deps/thing)" first
    echo "touch '$DEPS/thing/second'" >tree/scripts/deps/thing.sh
    tree/scripts/fetch-deps thing
    assert_equal "$(ls deps/thing)" second
}

@test "a tool on PATH is not fetched" {
    echo 'unless_on_path sh; give_up fetched' >tree/scripts/deps/thing.sh
    run tree/scripts/fetch-deps thing
    assert_status 0
}
