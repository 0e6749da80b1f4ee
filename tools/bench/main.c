#include "tools/bench/bench.h"
#include "tools/bench/options.h"
#include "tools/bench/sweep.h"
#include "tools/bench/watchdog.h"

#include <string.h>

enum { EXIT_USAGE = 2 };

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], CROWD_ARGUMENT) == 0)
        return crowd_serve();
    struct bench_options options;
    struct mc_error err;
    if (bench_options_read(argc, argv, &options, &err)) {
        fprintf(stderr, "manycore bench: %s\nSee 'manycore bench --help'.\n", err.message);
        return EXIT_USAGE;
    }
    if (options.help) {
        bench_options_print_help();
        return 0;
    }
    return options.task ? bench_sweep_run(&options) : bench_watchdog_run(&options);
}
