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
    # The newest knows the most C.
    for prefix in $(printf '%s\n' /usr/lib/llvm* | sort -rV) "$(llvm-config --prefix 2>/dev/null)" \
        /usr/local /usr; do
        try "$prefix"
    done
fi
