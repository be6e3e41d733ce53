#!/bin/bash
# qsub pbs.sh
#PBS -l select=1:ncpus=2:mpiprocs=2:ngpus=2
#PBS -V

cd "$PBS_O_WORKDIR" || exit
mpiexec -n 2 mmshim-run --config mmshim.conf --report 'mmshim-%j-%r.json' -- ./app
