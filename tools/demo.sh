#!/usr/bin/env bash
# Install what is missing, build, colour a graph, and show the modes at work.
set -euo pipefail
# shellcheck source=tools/common.sh
source "$(dirname "$0")/common.sh"

usage() {
    cat <<USAGE
usage: tools/demo.sh [GRAPH]

Installs what is missing, builds into build/, and starts a daemon of its own. That colours GRAPH
(or a generated graph) into build/demo/colors.tsv, runs a task file in each mode, and lets an urgent
task cut in. With MANYCORE_BUILD set to a finished build, it uses that one.
USAGE
}

prepare() {
    if [[ -n ${MANYCORE_BUILD:-} ]]; then
        build=$(realpath "$MANYCORE_BUILD")
        return
    fi
    local options=()
    [[ -f $build/CMakeCache.txt ]] || options=(-DMANYCORE_TESTS=OFF)
    install_missing "${build_needs[@]}"
    echo "Building in $build"
    configure_tree "$build" "${options[@]}"
    build_tree "$build"
}

heading() {
    printf '\n== %s\n' "$*"
}

# Shows the command, and runs it.
manycore() {
    echo "\$ manycore $*"
    "$build/bin/manycore" "$@"
}

# await PATTERN PID WHAT: until the daemon's status matches, while that process lives.
await() {
    until [[ $("$build/bin/manycore" status --json 2>/dev/null) =~ $1 ]]; do
        kill -0 "$2" 2>/dev/null || die "$3 ended early; the daemon's log is $out/manycored.log"
        sleep 0.02
    done
}

clean_up() {
    local job
    for job in $(jobs -p); do
        kill "$job" 2>/dev/null || true
    done
    wait
    rm -rf "$sockets"
}

start_daemon() {
    sockets=$(mktemp -d /tmp/manycore-demo.XXXXXX)
    trap clean_up EXIT
    export MANYCORE_SOCKET=$sockets/socket
    "$build/bin/manycored" --socket "$MANYCORE_SOCKET" 2>"$out/manycored.log" &
    await '"state": ?"ready"' $! manycored
}

# Edges whose ends favour low numbers, so that a few vertices are hubs, as in a social network.
generate_graph() {
    awk 'BEGIN {
        srand(1)
        for (edge = 0; edge < 500000; edge++)
            print int(50000 * rand() ^ 3), int(50000 * rand() ^ 3)
    }' >"$1"
}

show_modes() {
    local tasks=config/tasks
    heading "Mode single: one task has the whole device"
    manycore submit "$tasks/single.conf" --set "task.output=$out/petersen.tsv"
    heading "Mode multi: tasks side by side, a stream each"
    manycore submit "$tasks/multi.conf"
    heading "Mode stream: batches flow through a window, an FFT and a power meter"
    manycore submit "$tasks/stream.conf" --set "task.output=$out/spectrogram.npy"
}

show_urgency() {
    heading "An urgent task cuts in: a hog of 1.5 s is stopped, and then runs again"
    printf '%s\n' '[task]' 'mode = single' 'priority = low' 'function = probe.spin' \
        '[params]' 'ms = 1500' >"$out/hog.conf"
    echo "\$ manycore submit $out/hog.conf --json &"
    "$build/bin/manycore" submit "$out/hog.conf" --json >"$out/hog.json" &
    local hog=$!
    await probe.spin "$hog" "the hog"
    manycore submit config/tasks/multi.conf --set task.priority=urgent
    wait "$hog"
    echo "The hog: $(<"$out/hog.json")"
    heading "What the daemon saw"
    manycore status
}

if [[ ${1:-} == -h || ${1:-} == --help ]]; then
    usage
    exit 0
elif (($# > 1)) || [[ ${1:-} == -?* ]]; then
    usage >&2
    exit 2
fi
graph=${1:-}
[[ -z $graph || $graph == - || -r $graph ]] || die "cannot read $graph"

prepare </dev/null
out=$build/demo
mkdir -p "$out"
[[ -n $graph ]] || generate_graph "${graph:=$out/graph.txt}"
start_daemon
heading "Colour a graph through the daemon"
manycore color "$graph" -o "$out/colors.tsv"
cd "$root"
out=${out#"$root/"}
show_modes
show_urgency
printf '\nThe colours are in %s, and the programs in %s.\n' "$build/demo/colors.tsv" "$build/bin"
