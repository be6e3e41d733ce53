#!/bin/bash
# flux batch -n 2 -g 1 flux.sh ./app ARGUMENT...

flux run -n 2 -g 1 mmshim-run --config mmshim.conf --report 'mmshim-%j-%r.json' -- "$@"
