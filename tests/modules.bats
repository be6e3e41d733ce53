#!/usr/bin/env bats
# The modulefiles, under real Environment Modules and Lmod.
load helpers
load helpers/site

setup_file() {
    site_create
}

teardown_file() {
    site_remove
}

setup() {
    site_enter
    unset LOADEDMODULES _LMFILES_ "${!__MODULES_@}" "${!LMOD_@}" "${!__LMOD_@}" "${!_ModuleTable@}"
    export MODULEPATH=$SITE/prefix/share/mmshim/modulefiles HOME=$PWD
}

# Runs $system, which is modulecmd.tcl or lmod.
module() {
    local commands
    commands=$(bounded "$DEPS/bin/$system" bash "$@") && eval "$commands"
}

check_commands_module() {
    export MANPATH=/elsewhere
    module load mmshim
    assert_equal "${LD_PRELOAD:-}" ""
    assert_equal "$MANPATH" "$SITE/prefix/share/man:/elsewhere"
    assert_equal "$(command -v mmshim-run)" "$SITE/prefix/bin/mmshim-run"
    run bounded mmshim-run --config managed.conf ./app
    assert_equal "$output" "device managed, heap plain"
    assert_placed managed-*.json managed
    module unload mmshim
    refute_contains "$PATH" "$SITE"
    assert_equal "$MANPATH" /elsewhere
}

check_preload_module() {
    local placement
    export LD_PRELOAD=libm.so.6
    module load mmshim-preload
    module load mmshim-preload
    assert_equal "$LD_PRELOAD" "$SITE/prefix/lib/libmmshim.so:libm.so.6"
    for placement in managed pinned; do
        bounded MMSHIM_CONFIG="$PWD/$placement.conf" ./app
        assert_placed "$placement"-*.json "$placement"
    done
    module unload mmshim-preload
    assert_equal "$LD_PRELOAD" libm.so.6
}

check_linked_module() {
    mkdir -p tree/mmshim
    ln -s "$MODULEPATH"/mmshim/* tree/mmshim/
    MODULEPATH=$PWD/tree
    unset MANPATH
    module load mmshim
    assert_equal "$(command -v mmshim-run)" "$SITE/prefix/bin/mmshim-run"
    assert_equal "${MANPATH-unset}" unset
}

@test "modules: mmshim gives the commands and preloads nothing; unloading undoes it" {
    need_dep modules
    system=modulecmd.tcl check_commands_module
}

@test "modules: mmshim-preload goes first, once, and unloads cleanly" {
    need_dep modules
    system=modulecmd.tcl check_preload_module
}

@test "modules: a modulefile linked into the site's tree finds its installation" {
    need_dep modules
    system=modulecmd.tcl check_linked_module
}

@test "Lmod: mmshim gives the commands and preloads nothing; unloading undoes it" {
    need_dep lmod
    system=lmod check_commands_module
}

@test "Lmod: mmshim-preload goes first, once, and unloads cleanly" {
    need_dep lmod
    system=lmod check_preload_module
}

@test "Lmod: a modulefile linked into the site's tree finds its installation" {
    need_dep lmod
    system=lmod check_linked_module
}
