# shellcheck shell=bash
# Each part is named, as the compiler looks for them beside itself even if the machine has them.
debian_with_dependencies gcc-aarch64-linux-gnu qemu-user binutils-aarch64-linux-gnu \
    libc6-dev-arm64-cross libc6-arm64-cross linux-libc-dev-arm64-cross
expose usr/bin/aarch64-linux-gnu-gcc LD_LIBRARY_PATH="$(debian_library_path)"
expose usr/bin/qemu-aarch64 LD_LIBRARY_PATH="$(debian_library_path)" \
    QEMU_LD_PREFIX="$INTO/usr/aarch64-linux-gnu"
