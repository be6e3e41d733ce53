#!/bin/bash
# sbatch --gpus-per-task=1 slurm.sh ./app ARGUMENT...
#SBATCH --ntasks=2

# The wrapper goes inside srun, so that only the ranks are preloaded.
srun mmshim-run --config mmshim.conf --report 'mmshim-%j-%r.json' -- "$@"
