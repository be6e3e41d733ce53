# shellcheck shell=bash
# backtrace() loads libgcc_s, and the machine's own needs a newer glibc.
conda_forge sysroot_linux-64=2.17 libgcc
