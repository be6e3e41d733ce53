# shellcheck shell=bash
debian python3.11-minimal libpython3.11 libpython3.11-minimal libpython3.11-stdlib \
    libpython3.11-testsuite
