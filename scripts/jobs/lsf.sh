#!/bin/bash
# bsub <lsf.sh
#BSUB -n 2
#BSUB -gpu "num=2"

mpiexec -n 2 mmshim-run --config mmshim.conf --report 'mmshim-%j-%r.json' -- ./app
