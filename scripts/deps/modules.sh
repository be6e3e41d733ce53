# shellcheck shell=bash
debian_with_dependencies environment-modules tcl8.6 libtcl8.6
command=$(cd "$INTO" && echo usr/lib/*/modulecmd.tcl)
# It names its interpreter and its extension by the paths that they would have once installed.
sed -i -e "1s,/usr,$INTO/usr," -e "s,set libdir {/usr,set libdir {$INTO/usr," "$INTO/$command"
expose "$command" LD_LIBRARY_PATH="$(debian_library_path)" TCL_LIBRARY="$INTO/usr/share/tcltk/tcl8.6"
