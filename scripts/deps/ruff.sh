# shellcheck shell=bash
unless_on_path ruff
pypi ruff==0.6.9
expose bin/ruff
