#!/bin/bash
# stores.sh PROGRAM: stored calls per second beside a plain loop, and the memory for a backlog.
# The stores are made under TMPDIR, so that decides which disk is measured.
set -euo pipefail
program=$(realpath "$1")
: "${RUNS:=7}" "${BACKLOGS=100000 1000000}" "${BEHIND=1000 1000000}"
folder=$(mktemp -d)
chmod 777 "$folder"
cd "$folder"

unprivileged=()
((EUID != 0)) || unprivileged=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
pg_ctl=("${unprivileged[@]}" "$(pg_config --bindir)/pg_ctl" -s -D data)
trap '[[ ! -e data/postmaster.pid ]] || "${pg_ctl[@]}" stop; rm -rf "$folder"' EXIT

# measure NAME SQL_COMMAND...
measure() {
    local name=$1 run backlog
    shift
    for ((run = 1; run <= RUNS; run++)); do
        echo "$("$program" plain 1000) $("$program" callers 1) $("$program" callers 16)" \
            "$("$program" batch 1) $("$program" batch 16)"
    done >rates
    for column in 1 2 3 4 5; do
        cut -d' ' -f$column rates | sort -n | sed -n "$(((RUNS + 1) / 2))p"
    done | xargs | awk -v name="$name" '{
        printf "%s, per second: plain loop %d; 1 caller %d (%.2f times); 16 callers %d (%.2f times)\n",
            name, $1, $2, $2 / $1, $3, $3 / $1
        printf "%s, in one batch: 1 caller %d (%.2f times the cost); 16 callers %d (%.2f times)\n",
            name, $4, $2 / $4, $5, $3 / $5 }'

    "$program" wake 101 | awk -v name="$name" '{
        printf "%s: a call from another process runs after %s ms; idle, it takes %s ms of CPU a second\n", name, $1, $2 }'
    for backlog in 0 100000; do
        echo "$name, beside $backlog calls that wait for one key: $("$program" beside $backlog) per second"
        "$@" "DELETE FROM async_calls"
    done

    # The first row is copied. It is delayed for a day, and so holds the rows that come after it.
    for backlog in $BEHIND; do
        for rows in "'pending', NULL, batch" "'blocked', batch, NULL"; do
            ASYNC_STORE_CONSUME=false "$program" seed 1
            "$@" "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $backlog)
                  INSERT INTO async_calls (function, signature, arguments, priority, created, due,
                      state, after_batch, batch)
                  SELECT function, signature, arguments, priority, created, created, $rows
                  FROM async_calls, n"
            read -r counting claiming < <("$program" behind 101)
            echo "$name, behind $backlog ${rows%%,*} calls: a count takes $counting ms, a call $claiming ms"
            "$@" "DELETE FROM async_calls"
        done
    done

    for backlog in $BACKLOGS; do
        ASYNC_STORE_CONSUME=false "$program" store 1
        "$@" "WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < $backlog)
              INSERT INTO async_calls (function, signature, arguments, state, created, due)
              SELECT function, signature, arguments, state, created, due FROM async_calls, n"
        SECONDS=0
        echo "$name, draining $backlog calls: $("$program" drain "$backlog") KiB at most, $SECONDS s"
    done
}

echo
export ASYNC_STORE=sqlite:calls.db
measure SQLite sqlite3 calls.db

if [[ -x $(pg_config --bindir)/initdb ]]; then
    "${pg_ctl[@]}" init -o '-U bench -A trust -E UTF8 --no-sync'
    "${pg_ctl[@]}" start -l log -o "-h '' -k $folder/data"
    ASYNC_STORE="postgresql://bench@/postgres?host=$folder/data"
    measure PostgreSQL psql -Xq "$ASYNC_STORE" -c
else
    echo "Left out PostgreSQL, which needs its server."
fi
