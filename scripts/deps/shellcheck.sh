# shellcheck shell=bash
unless_on_path shellcheck
debian_with_dependencies shellcheck
expose usr/bin/shellcheck LD_LIBRARY_PATH="$(debian_library_path)"
