# shellcheck shell=bash
unless_on_path clang-format
pypi clang-format==14.0.6
expose clang_format/data/bin/clang-format
