#!/bin/sh
# Usage: embed.sh FILE...
# Prints the C table that base/embedded.h declares.
set -e

echo '#include "base/embedded.h"'
echo 'const embedded_file embedded_files[] = {'
for file; do
    echo "{\"${file##*/}\", (const char[]){"
    od -An -v -to1 "$file" | sed "s/ *\([0-7][0-7]*\)/'\\\\\1',/g"
    echo '0}},'
done
echo '{0, 0}};'
