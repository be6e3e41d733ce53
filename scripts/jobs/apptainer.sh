#!/bin/bash
# apptainer.sh IMAGE ./app ARGUMENT...      Use --rocm in place of --nv on AMD.
# The wrapper runs inside the image, so the library must suit the image's glibc. The binary
# tarball does.
set -e
wrapper=$(command -v mmshim-run)
prefix=$(dirname "$(dirname "$(readlink -f "$wrapper")")")

apptainer exec --nv --bind "$prefix:/opt/mmshim:ro" "$1" \
    /opt/mmshim/bin/mmshim-run --config mmshim.conf --report 'mmshim-%j-%p.json' -- "${@:2}"
