# shellcheck shell=bash
# Neither Debian nor conda-forge has ROCm 7's headers, but Triton's wheel carries AMD's own files.
pypi --no-deps --no-compile --only-binary :all: triton==3.6.0
mv "$INTO/triton/backends/amd/include" "$INTO/include"
rm -rf -- "$INTO"/triton* "${INTO:?}/bin"
