# shellcheck shell=bash
# NVIDIA's wheel is under 1 MB; conda-forge has this version only in the 700 MB toolkit.
pypi --no-deps 'nvidia-cuda-runtime-cu11==11.8.*'
ln -s nvidia/cuda_runtime/lib "$INTO/runtime"
