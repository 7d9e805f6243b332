#!/bin/bash
# features.sh FOLDER: times each feature, interleaved with what it is put beside, and prints medians.
# RUNS and FEATURES narrow it down. NAME:COUNT is a feature in rounds of that many.
set -euo pipefail
cd "$1"

: "${RUNS:=7}" "${FEATURES:=long_text retry timeout serial serial_one_key serial_new_keys serial_new_keys:2000000
    limit rate unique delay delay:2000000 event loop thread_per_task:2000 promise then then_in
    then_in_long all cron:1000 large:1600 timings trace}"

ours() {
    case $1 in
    timings) ASYNC_TIMINGS=true ./features plain "${@:2}" ;;
    trace) ASYNC_TRACE=trace.json ./features plain "${@:2}" && rm trace.json ;;
    *) ./features "$@" ;;
    esac
}

beside() {
    case $1 in
    plain | serial | serial_one_key | limit | delay | loop) [[ ! -x asio ]] || echo Boost.Asio ;;
    promise) [[ ! -x asio ]] || echo std::promise ;;
    thread_per_task) echo pthread_create ;;
    large) echo memcpy ;;
    trace) echo write ;;
    esac
}

theirs() {
    case $(beside "$1") in
    '') echo 0 ;;
    Boost.Asio | std::*) ./asio "$@" ;;
    *) ./features "floor_$1" "${@:2}" && rm -f trace.json ;;
    esac
}

median() { sort -n "$1" | awk '{ all[NR] = $1 } END { print all[int((NR + 1) / 2)] }'; }

rm -rf times
mkdir times
for ((run = 1; run <= RUNS; run++)); do
    for feature in plain $FEATURES; do
        IFS=: read -ra words <<<"$feature"
        ours "${words[@]}" >>"times/$feature"
        theirs "${words[@]}" >>"times/$feature.theirs"
    done
done

printf '\n| Feature | ns | Plain calls | Beside | Its ns | Ours over theirs |\n|---|--:|--:|---|--:|--:|\n'
for feature in plain $FEATURES; do
    echo "$feature $(median "times/$feature") $(median times/plain)" \
        "$(median "times/$feature.theirs") $(beside "${feature%:*}")"
done | awk '{ printf "| %s | %.0f | %.1f |", $1, $2, $2 / $3
              printf $5 ? " %s | %.0f | %.2f |\n" : " | | |\n", $5, $4, $5 ? $2 / $4 : 0 }'
