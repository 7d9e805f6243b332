#!/bin/bash
# generator.sh ASYNCGEN FOLDER: asyncgen's time beside clang's, how it grows with its input, and
# what the launcher and the generated code add to a compile.
set -euo pipefail
asyncgen=$(realpath "$1")
mkdir -p "$2"
cd "$2"
for tool in clang /usr/bin/time; do
    command -v $tool >/dev/null || { echo "This benchmark needs $tool." >&2; exit 1; }
done

write_source() {
    {
        printf '#include <%s.h>\n' pthread stdio stdlib string unistd
        for ((i = 0; i < $1; i++)); do
            printf '/* @async @copy(bytes[size]) */\n'
            printf 'void save_%d(int id, const void *bytes, size_t size) { write(id, bytes, size); }\n' $i
        done
    } >"$1.c"
}

microseconds() {
    local start=${EPOCHREALTIME/[.,]/}
    "$@"
    echo $((${EPOCHREALTIME/[.,]/} - start))
}

median() { sort -n "$1" | awk '{ all[NR] = $1 } END { print all[int((NR + 1) / 2)] }'; }

printf '%9s %12s %9s %6s %13s\n' functions 'asyncgen ms' 'clang ms' ratio 'asyncgen MiB'
for count in 10 50 500 5000; do
    write_source $count
    rm -f ours theirs
    for ((run = 0; run < 21; run++)); do
        microseconds "$asyncgen" $count.c >>ours
        microseconds clang -w -fsyntax-only $count.c >>theirs
    done
    memory=$(/usr/bin/time -f %M "$asyncgen" $count.c 2>&1)
    echo "$count $(median ours) $(median theirs) $memory" |
        awk '{ printf "%9d %12.1f %9.1f %6.2f %13.1f\n", $1, $2 / 1e3, $3 / 1e3, $2 / $3, $4 / 1024 }'
done

write_source 0
write_source 1
rm -f ./*.times
for ((run = 0; run < 7; run++)); do
    for count in 0 1 10 50; do
        microseconds cc -w -O2 -c $count.c -o plain.$count.o >>plain.$count.times
        microseconds "$asyncgen" cc cc -w -O2 -c $count.c -o launched.$count.o >>launched.$count.times
    done
done
printf '\n%9s %9s %17s %6s %12s\n' functions 'cc -O2 ms' 'with launcher ms' ratio 'bytes added'
for count in 0 1 10 50; do
    echo "$count $(median plain.$count.times) $(median launched.$count.times)" \
        "$(size plain.$count.o launched.$count.o | awk 'NR > 1 { print $4 }' | xargs)" |
        awk '{ printf "%9d %9.1f %17.1f %6.1f %12d\n", $1, $2 / 1e3, $3 / 1e3, $3 / $2, $5 - $4 }'
done
