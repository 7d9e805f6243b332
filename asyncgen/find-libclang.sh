#!/bin/sh
# Usage: find-libclang.sh LLVM_PREFIX LLVM_CONFIG (either may be empty)
# Prints the folder that holds libclang.so, or nothing.

try() {
    for lib in "$1/lib64" "$1/lib"; do
        if [ -f "$1/include/clang-c/Index.h" ] && [ -f "$lib/libclang.so" ]; then
            cd "$lib" && pwd
            exit
        fi
    done
}

if [ -n "$1" ]; then
    try "$1"
elif [ -n "$2" ]; then
    try "$("$2" --prefix)"
else
    # Debian's libclang-dev installs no llvm-config, but depends on the default version's package.
    default=$(dpkg-query -W -f '${Depends}' libclang-dev 2>/dev/null |
        sed -n 's/.*libclang-\([0-9]*\)-dev.*/\1/p')
    try "/usr/lib/llvm-$default"
    try "$(llvm-config --prefix 2>/dev/null || echo /usr)"
    for prefix in $(printf '%s\n' /usr/lib/llvm* | sort -rV) /usr/local /usr; do
        try "$prefix"
    done
fi
