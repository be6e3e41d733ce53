# shellcheck shell=bash
unless_on_path valgrind
debian valgrind
# Debian's wrapper script names paths under /usr.
mv -f -- "$INTO/usr/bin/valgrind.bin" "$INTO/usr/bin/valgrind"
expose usr/bin/valgrind VALGRIND_LIB="$INTO/usr/libexec/valgrind"
