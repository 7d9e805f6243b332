#!/bin/sh
# build-check.sh FOLDER COMPILER: builds Check for another C library or CPU, from the source that
# this machine's package archive has. It leaves the system's own package lists alone.
set -eu
mkdir -p "$1/lists/partial" "$1/sources"
cd "$1"
for list in /etc/apt/sources.list /etc/apt/sources.list.d/*; do
    [ -f "$list" ] || continue
    sed -e 's/^deb /deb-src /' -e 's/^Types:.*/Types: deb-src/' "$list" >"sources/${list##*/}"
done
apt_get() {
    apt-get -qq -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$PWD/sources" \
        -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD" -o APT::Sandbox::User="$(id -un)" "$@"
}
apt_get update || echo "build-check: going on with the lists that could be read" >&2
apt_get source --download-only check
tar -xf check_*.orig.tar.*z --one-top-level=source --strip-components=1
cmake -S source -B objects -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_C_COMPILER="$2" -DBUILD_TESTING=OFF \
    -DCMAKE_INSTALL_PREFIX="$PWD" -DCMAKE_INSTALL_LIBDIR=lib >log
cmake --build objects --target install >>log 2>&1
