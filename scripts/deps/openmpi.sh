# shellcheck shell=bash
debian_with_dependencies openmpi-bin
