# shellcheck shell=bash
# Builds real AMD fat binaries. It looks for its linker and bundler beside itself.
debian_with_dependencies clang-14 clang-tools-14 lld-14 libclang-common-14-dev
