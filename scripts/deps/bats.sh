# shellcheck shell=bash
unless_on_path bats
debian bats
expose usr/bin/bats
