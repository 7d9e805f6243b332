#!/bin/sh
# Installs what the make goals given as arguments need and this machine lacks.
# A new dependency is one line in the function of the goal that needs it.
set -eu

missing=

# need PACKAGES PROBE...: Debian's PACKAGES are missing unless the command PROBE succeeds.
need() {
    packages=$1
    shift
    "$@" >/dev/null 2>&1 && return
    for package in $packages; do
        case "$missing " in
        *" $package "*) ;;
        *) missing="$missing $package" ;;
        esac
    done
}

has_program() { command -v "$1"; }
has_module() { $PKG_CONFIG --exists "$1"; }
has_postgres_server() { [ -x "$(pg_config --bindir)/initdb" ]; }
has_libclang() { [ -n "$(sh asyncgen/find-libclang.sh "$LLVM_PREFIX" "$LLVM_CONFIG")" ]; }

# can_link COMPILER FLAGS...
can_link() {
    program=$(mktemp)
    printf '#include <stdio.h>\nint main(void) { return 0; }\n' | "$@" -x c - -o "$program"
    status=$?
    rm -f "$program"
    return $status
}

for_build() {
    case $CC in
    clang*) compiler=${CC%% *} ;;
    *) compiler=gcc ;;
    esac
    # shellcheck disable=SC2086 # CC may be several words
    need "$compiler libc6-dev" can_link $CC
    need pkg-config has_program "$PKG_CONFIG"
    need libglib2.0-dev has_module glib-2.0
    need libjansson-dev has_module jansson
    need libclang-dev has_libclang
    need libsqlite3-dev has_module sqlite3
    need libpq-dev has_module libpq
}

for_test() {
    for_build
    need check has_module check
    need tzdata test -e /usr/share/zoneinfo/Europe/Berlin
    need bsdutils has_program script
    need sqlite3 has_program sqlite3
    need jq has_program jq
    need zlib1g-dev has_module zlib
}

for_samples() {
    for_build
    need libmicrohttpd-dev has_module libmicrohttpd
    need libhiredis-dev has_module hiredis
    need check has_module check
    need zlib1g-dev has_module zlib
}

for_deb() {
    for_build
    need debhelper has_program dh
    need build-essential dpkg -s build-essential
}

for_test_all() {
    for_test
    for_deb
    need lintian has_program lintian
    need libclang-rt-dev can_link clang -fprofile-generate
    for_samples
    need redis-server has_program redis-server
    need redis-tools has_program redis-cli
    need wrk has_program wrk
    need curl has_program curl
    need prometheus has_program promtool
    need gdb has_program gdb
    need valgrind has_program valgrind
    need gcc has_program gcc
    need clang has_program clang
    need lld has_program ld.lld
    need llvm has_program llvm-ar
    need g++ has_program g++
    need git has_program git
    need cmake has_program cmake
    need meson has_program meson
    need "autoconf automake libtool" has_program libtoolize
    need automake has_program automake
    need ccache has_program ccache
    need ninja-build has_program ninja
    need spin has_program spin
    need graphviz has_program dot
    need postgresql has_postgres_server
    need pgbouncer test -x /usr/sbin/pgbouncer
    need libuv1-dev has_module libuv
}

for_port() {
    for_test
    need cmake has_program cmake
    need xz-utils has_program xz
}

for_lint() {
    for_test
    for_samples
    need gcc has_program gcc
    need clang has_program clang
    need libuv1-dev has_module libuv
    need clang-format has_program clang-format
    need clang-tidy has_program clang-tidy
    need shellcheck has_program shellcheck
}

for_bench_stores() {
    for_build
    need sqlite3 has_program sqlite3
    need postgresql has_postgres_server
}

for_bench() {
    for_bench_stores
    need g++ has_program g++
    need libuv1-dev has_module libuv
    need libtbb-dev has_module tbb
    need time test -x /usr/bin/time
    need libboost-dev test -e /usr/include/boost/asio.hpp
    need "clang libomp-dev" can_link clang -fopenmp
    need default-jdk-headless has_program javac
    need libspring-context-java test -e /usr/share/java/spring3-context.jar
}

for goal; do
    case $goal in
    clean | dist | uninstall) ;;
    format) need clang-format has_program clang-format ;;
    lint | lint-*) for_lint ;;
    bench | bench-features) for_bench ;;
    bench-stores) for_bench_stores ;;
    bench-generator) for_build && need clang has_program clang && need time test -x /usr/bin/time ;;
    deb) for_deb ;;
    samples) for_samples ;;
    test-all | test-heavy | histories) for_test_all ;;
    test-musl) for_port && need musl-tools has_program musl-gcc ;;
    test-aarch64)
        for_port
        need "gcc-aarch64-linux-gnu libc6-dev-arm64-cross" can_link aarch64-linux-gnu-gcc
        need qemu-user has_program qemu-aarch64
        ;;
    coverage) for_test && need gcovr has_program gcovr ;;
    fuzz) for_test && need "clang libclang-rt-dev" can_link clang -fsanitize=address ;;
    test | test-*) for_test ;;
    *) for_build ;;
    esac
done

[ -n "$missing" ] || exit 0

give_up() {
    echo "deps: $1. Install these, as Debian names them, and run make without deps:$missing" >&2
    exit 1
}

has_program apt-get >/dev/null || give_up "this system has no apt-get"
as_root=
if [ "$(id -u)" -ne 0 ]; then
    has_program sudo >/dev/null || give_up "you are not root, and there is no sudo"
    as_root=sudo
fi

echo "deps: installing$missing"
# One broken source fails the update, though the packages may well come from another.
$as_root apt-get -qq update || echo "deps: going on with the package lists as they are" >&2
# shellcheck disable=SC2086 # one word per package
$as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends $missing
