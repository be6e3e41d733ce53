# shellcheck shell=bash
conda_forge lmod
expose lmod/lmod/libexec/lmod
