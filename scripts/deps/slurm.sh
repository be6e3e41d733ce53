# shellcheck shell=bash
debian_with_dependencies slurmctld slurmd slurm-client slurm-wlm-basic-plugins munge
