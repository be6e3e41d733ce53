# shellcheck shell=bash
# HIP 5.2 and its headers. Each part is named: the -dev package would bring a whole compiler.
debian libamdhip64-5 libamdhip64-dev libamd-comgr2 libhsa-runtime64-1 libhsakmt1 libdrm2 \
    libdrm-amdgpu1 libelf1 libllvm15 libnuma1 rocm-device-libs
ln -s "usr/lib/$(uname -m)-linux-gnu" "$INTO/lib"
