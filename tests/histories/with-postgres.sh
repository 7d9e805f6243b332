#!/bin/sh
# with-postgres.sh COMMAND...: runs it while libpq's variables name a new server, which never syncs.
set -eu

programs=$(pg_config --bindir)
PGHOST=$(mktemp -d)
export PGHOST PGPORT=5432 PGUSER=historian

# The server refuses to run as root.
server() (
    cd "$PGHOST"
    [ "$(id -u)" != 0 ] || set -- setpriv --reuid=nobody --regid=nogroup --clear-groups "$@"
    "$@" >/dev/null
)

trap 'server "$programs/pg_ctl" -D data -m immediate stop; rm -rf "$PGHOST"' EXIT
trap exit INT TERM
[ "$(id -u)" != 0 ] || chown nobody "$PGHOST"
server "$programs/initdb" -D data -U "$PGUSER" -A trust -E UTF8 --no-sync
server "$programs/pg_ctl" -D data -l log start \
    -o "-h '' -k $PGHOST -c fsync=off -c max_connections=500"
"$@"
