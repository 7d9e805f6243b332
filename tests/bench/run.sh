#!/bin/bash
# run.sh FOLDER: runs the peers that were built there, interleaved, and prints medians and ratios.
# RUNS, PEERS and CASES narrow it down. FOLDER/chart.svg shows the per-call workloads.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
cd "$1"

: "${RUNS:=7}" "${PEERS:=asyncgen by_hand glib libuv tbb openmp libgomp spring jdk}"
per_call='fire fire4p roundtrip fanout'
nested='fibonacci queens sort sort_void tree'
loops='loop_large loop_small loop_paused loop_uneven loop_nested loop_sum loop_sum_small
    loop_blocking loop_small/busy loop_uneven/busy idle_loop'
if [[ -z ${CASES:-} ]]; then
    CASES="$per_call work $nested $loops wake idle"
    for setting in busy pinned many; do
        for workload in $per_call; do CASES+=" $workload/$setting"; done
    done
fi

# Java runs only the per-call workloads, and a hard setting only the hand-written pool and ours.
# In OpenMP no other thread can make a call, and a caller who waits runs the call itself.
takes_part() {
    [[ -x $1 ]] && case $1:$2 in
    asyncgen:*) true ;;
    tbb:*loop* | openmp:*loop* | libgomp:*loop*) true ;;
    *:*loop*) false ;;
    libgomp:*) [[ " $nested " == *" $2 "* ]] ;;
    by_hand:*/*) true ;;
    *:*/* | openmp:fire4p | openmp:roundtrip) false ;;
    spring:* | jdk:*) [[ " $per_call " == *" $2 "* ]] ;;
    tbb:* | openmp:*) true ;;
    *) [[ " $nested " != *" $2 "* ]] ;;
    esac
}

run_case() {
    local peer=$1 workload=${2%/*} hogs=()
    case $2 in
    */pinned) taskset -c "$(taskset -cp $$ | grep -oE '[0-9]+$')" "./$peer" "$workload" ;;
    */many) "./$peer" "$workload" 64 ;;
    */busy)
        for _ in 1 2; do
            timeout 60 sh -c 'while :; do :; done' &
            hogs+=($!)
        done
        "./$peer" "$workload"
        kill "${hogs[@]}"
        wait "${hogs[@]}" || true
        ;;
    *) "./$peer" "$workload" ;;
    esac | sed "s|^\([a-z0-9_]*\)|$peer \1${2#"$workload"}|"
}

for ((run = 1; run <= RUNS; run++)); do
    for case in $CASES; do
        for peer in $PEERS; do
            if takes_part "$peer" "$case"; then run_case "$peer" "$case"; fi
        done
    done
done >results

awk -v chart=chart.svg -f "$here/report.awk" results
