#include "tools/bench/bench.h"

const struct bench_row bench_runtime_rows[] = {
    {0},
};
