# shellcheck shell=bash
conda_forge hip-runtime-amd=6.3.3
