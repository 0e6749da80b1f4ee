#!/usr/bin/env bash
# Install what is missing, build, lint, and run every test.
set -euo pipefail
# shellcheck source=tools/common.sh
source "$(dirname "$0")/common.sh"
cd "$root"

steps=(install format scripts release tidy tsan fuzz wheel gpu async asan)
venv=$build/venv
PATH=$PATH:$build/promtool
python_packages=(pytest numpy scipy networkx distributed ml_dtypes onnx onnxruntime 'ruff==0.17.*' mypy
    'tritonclient[http]' 'schemathesis==4.32.*')
python_packages+=(playwright pandas igraph rustworkx)
ctest=(ctest --output-on-failure --no-tests=error)

usage() {
    cat <<USAGE
usage: tools/test.sh [STEP]...

Runs these steps in order, or only those named:
  install   missing system packages, and Python's tools into build/venv
  format    clang-format on C and CUDA
  scripts   shellcheck, ruff and mypy, and ESLint and tsc on the gateway's page
  release   build into build/, with warnings as errors, and with CUDA if there is nvcc
  tidy      clang-tidy on the C that the release build compiles
  tsan      the tests labelled "threads", under ThreadSanitizer, on the CPU and on tests/async
  fuzz      each libFuzzer target, for MANYCORE_FUZZ_SECONDS (2)
  wheel     pip builds the package from a git URL, and it runs in a clean environment
  gpu       every test on the CUDA back end, if there is a GPU
  async     the executor, end-to-end and chaos tests on the asynchronous back end of tests/async,
            under AddressSanitizer and UBSan; MANYCORE_TEST_SEED (1) seeds its delays
  asan      every test on the CPU back end, under AddressSanitizer and UBSan

Set MANYCORE_GRAPHS to a folder of graphs with a MANIFEST.tsv to test on those too.
USAGE
}

# sources PATTERN...: the project's files, each ended by a NUL.
sources() {
    local pattern
    for pattern; do
        find . \( -path './build*' -o -path ./dist -o -path ./shared -o -name .git \) -prune \
            -o -type f -name "$pattern" -print0
    done
}

# Python's tools come from the virtual environment, or else from the system.
python_tool() {
    local python=$venv/bin/python
    [[ -x $python ]] || python=python3
    "$python" -m "$@"
}

# Older sanitizers cannot lay out their shadow beside newer kernels' random addresses.
with_fixed_addresses() {
    local wrapper=(setarch "$(uname -m)" -R)
    "${wrapper[@]}" true 2>/dev/null || wrapper=()
    "${wrapper[@]}" "$@"
}

# run_suite FOLDER BACKEND [PYTEST_OPTION]...
run_suite() {
    export MANYCORE_BUILD=$1 MANYCORE_TEST_BACKEND=$2
    "${ctest[@]}" --test-dir "$1"
    python_tool pytest -q tests/python_suite "${@:3}"
}

# Unpacked and not installed, because the package that holds it on most releases starts a server.
unpack_promtool() (
    mkdir -p "$build/promtool" && cd "$build/promtool" &&
        { apt-get -qq download promtool || apt-get -qq download prometheus; } &>/dev/null &&
        dpkg-deb --fsys-tarfile ./*.deb | tar -x --strip-components=3 ./usr/bin/promtool &&
        rm ./*.deb
)

step_install() {
    install_missing "${build_needs[@]}" clang-format:clang-format clang-tidy:clang-tidy \
        shellcheck:shellcheck make:make python3:python3 python3-dev:python3-config tmux:tmux \
        systemd:systemd-analyze groff-base:groff dpkg-dev:dpkg-shlibdeps file:file \
        curl:curl openssl:openssl git:git bubblewrap:bwrap iproute2:ip eslint:eslint node-typescript:tsc
    # Ubuntu has Chromium only as a snap.
    is_present chromium-headless-shell || install_packages chromium-headless-shell ||
        echo "No Chromium; the page's tests will be skipped" >&2
    is_present promtool || unpack_promtool || echo "No promtool; its test will be skipped" >&2
    if [[ $(cat "$venv/packages" 2>/dev/null) != "${python_packages[*]}" ]]; then
        python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv
        python3 -m venv "$venv"
        python_tool pip install -q --disable-pip-version-check --no-compile "${python_packages[@]}"
        echo "${python_packages[*]}" >"$venv/packages"
    fi
}

step_format() {
    sources '*.c' '*.h' '*.cu' '*.cuh' | xargs -0 clang-format --dry-run --Werror
}

step_scripts() {
    sources '*.sh' '*.bash' | xargs -0 shellcheck .ci/run config/debian/p*
    python_tool ruff check -q
    python_tool ruff format -q --diff
    python_tool mypy --strict tools/python/manycore tools/bench
    # A node that is not Debian's does not look for Debian's modules.
    NODE_PATH=/usr/share/nodejs eslint --format unix tools/gateway/page
    tsc --project tools/gateway/page/jsconfig.json
}

step_release() {
    configure_tree "$build" -DMANYCORE_WERROR=ON -DMANYCORE_TESTS=ON
    build_tree "$build"
}

step_tidy() {
    [[ -f $build/compile_commands.json ]] || configure_tree "$build"
    sed -n 's/^ *"file": "\(.*\.c\)",\?$/\1/p' "$build/compile_commands.json" | sort -u |
        xargs -d '\n' -n 1 -P "$(nproc)" clang-tidy --quiet -p "$build" 2>&1 |
        { grep -v ' generated\.$' || true; }
}

step_tsan() {
    local tree=$build/tsan
    configure_tree "$tree" -DMANYCORE_WERROR=ON -DMANYCORE_CUDA=OFF -DMANYCORE_SANITIZE=thread
    # Build only those tests, and the programs and plugins that they may start.
    local targets
    mapfile -t targets < <(
        ctest --test-dir "$tree" -N -L threads 2>/dev/null | sed -n 's/^ *Test *#[0-9]*: /test_/p'
    )
    build_tree "$tree" manycored manycore-executor plugins/all "${targets[@]}"
    export TSAN_OPTIONS=halt_on_error=1:handle_segv=0 MANYCORE_TEST_BACKEND=cpu
    with_fixed_addresses "${ctest[@]}" --test-dir "$tree" -L threads
    MANYCORE_TEST_BACKEND=async with_fixed_addresses "${ctest[@]}" --test-dir "$tree" -L threads \
        -R '^(executor|e2e)_'
}

# fuzz_target PROGRAM: what it finds stays beside it, as does its corpus for the next run.
fuzz_target() {
    local corpus=${1%/*}/corpus/${1##*/fuzz_}
    mkdir -p "$corpus"
    if ! with_fixed_addresses "$1" -max_total_time="${MANYCORE_FUZZ_SECONDS:-2}" -timeout=20 \
        -seed=1 -artifact_prefix="$1-" "$corpus" >"$corpus.log" 2>&1; then
        tail -n 60 "$corpus.log"
        return 1
    fi
    echo "${1##*/}: $(tail -n 1 "$corpus.log")"
}

step_fuzz() {
    local tree=$build/fuzz program
    install_missing clang:clang
    if [[ ! $(find "$(clang -print-resource-dir)/" -name 'libclang_rt.fuzzer*') ]]; then
        install_packages "libclang-rt-$(clang -dumpversion | cut -d. -f1)-dev"
    fi
    configure_tree "$tree" -DCMAKE_C_COMPILER=clang -DMANYCORE_CUDA=OFF -DMANYCORE_FUZZ=ON \
        -DMANYCORE_SANITIZE=address,undefined
    build_tree "$tree" fuzzers
    python3 tests/fuzz/seeds.py "$tree/fuzz/corpus"
    for program in "$tree"/fuzz/fuzz_*; do
        [[ ! -x $program ]] || fuzz_target "$program"
    done
}

step_wheel() {
    python_tool pytest -q tests/wheel
}

step_gpu() {
    if ! nvidia-smi -L 2>/dev/null | grep -q '^GPU '; then
        echo "skipped: there is no GPU"
    elif ! grep -qx 'MANYCORE_CUDA:BOOL=ON' "$build/CMakeCache.txt"; then
        echo "skipped: the release build has no CUDA"
    else
        run_suite "$build" cuda
    fi
}

build_asan() {
    configure_tree "$build/asan" -DMANYCORE_WERROR=ON -DMANYCORE_CUDA=OFF \
        -DMANYCORE_SANITIZE=address,undefined
    build_tree "$build/asan"
    # Planted crashes must stay plain signals, and a report must not pass for an ordinary failure.
    export ASAN_OPTIONS=handle_segv=0:handle_sigbus=0:allocator_may_return_null=1:exitcode=99
    export UBSAN_OPTIONS=print_stacktrace=1:exitcode=99
}

step_async() {
    build_asan
    MANYCORE_TEST_BACKEND=async MANYCORE_CHAOS_SECONDS=${MANYCORE_CHAOS_SECONDS:-15} \
        "${ctest[@]}" --test-dir "$build/asan" -R '^(executor_|e2e_|chaos)'
}

step_asan() {
    local tree=$build/asan
    build_asan
    # Python takes a sanitized module only with the runtime preloaded, and frees little at exit.
    LD_PRELOAD="$(gcc -print-file-name=libasan.so) libstdc++.so.6" \
        ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 MANYCORE_BUILD=$tree MANYCORE_TEST_BACKEND=cpu \
        python_tool pytest -q tests/python_suite -m package
    run_suite "$tree" cpu -m 'not package'
}

for step; do
    if [[ $step == -h || $step == --help ]]; then
        usage
        exit 0
    elif [[ " ${steps[*]} " != *" $step "* ]]; then
        usage >&2
        exit 2
    fi
done
(($#)) || set -- "${steps[@]}"

# A step's time heads the next step, so that the last line of all is the test runner's verdict.
timing=
for step; do
    echo "== $step$timing"
    began=$SECONDS
    ("step_$step")
    timing=" ($step took $((SECONDS - began)) s; $SECONDS s so far)"
done
