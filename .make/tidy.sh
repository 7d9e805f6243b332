#!/bin/sh
# tidy.sh SOURCE COMPILER ARGUMENTS...: runs clang-tidy on SOURCE and, if it passes, the compiler.
set -eu

source=$1
compiler=$2
shift 2

# Even a clean run counts the warnings that it hid in system headers.
if ! report=$(clang-tidy --quiet "$source" -- "$@" 2>&1); then
    printf '%s\n' "$report" >&2
    exit 1
fi
exec "$compiler" "$@"
