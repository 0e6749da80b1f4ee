#include "tools/bench/options.h"
#include "tools/bench/watchdog.h"

enum { EXIT_USAGE = 2 };

int main(int argc, char **argv)
{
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
    return bench_watchdog_run(&options);
}
