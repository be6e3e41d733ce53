# shellcheck shell=bash
conda_forge --no-deps cuda-cudart_linux-64=12.9 cuda-cudart-static_linux-64=12.9
ln -s targets/x86_64-linux/lib "$INTO/runtime"
