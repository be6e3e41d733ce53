# shellcheck shell=bash
unless_on_path clang-tidy
# The second package has the compiler's own headers, which clang-tidy looks for beside itself.
debian_with_dependencies clang-tidy-14 libclang-common-14-dev
expose usr/lib/llvm-14/bin/clang-tidy \
    LD_LIBRARY_PATH="$(debian_library_path):$INTO/usr/lib/llvm-14/lib"
