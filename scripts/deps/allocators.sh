# shellcheck shell=bash
debian_with_dependencies libjemalloc2 libjemalloc-dev libtcmalloc-minimal4 libmimalloc2.0
