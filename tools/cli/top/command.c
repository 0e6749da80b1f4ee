/* manycore top: ask for the status again and again, and draw or print it. */
#include "shm/base/value.h"
#include "tools/cli/peer/peer.h"
#include "tools/cli/top/gpus.h"
#include "tools/cli/top/screen.h"

#define INTERVAL_MIN_NS (10 * MC_MS)
#define INTERVAL_MAX_NS (3600 * MC_SECOND)
#define COLLECT_NS (50 * MC_MS)

struct watch {
    struct cli *cli;
    struct cli_peer *peer; /* NULL while the daemon is gone */
    json_t *before, *status;
    uint64_t interval_ns;
    int64_t left; /* statuses still to show */
};

static int ask_again(struct watch *watch)
{
    json_decref(watch->before);
    watch->before = watch->status;
    watch->status = NULL;
    int rc = watch->peer ? 0 : cli_peer_open(watch->cli, CLI_SHARED_ONLY, &watch->peer);
    if (!rc)
        rc = cli_peer_ask(watch->peer, CLI_STATUS, NULL, &watch->status, &watch->cli->err);
    if (rc) {
        cli_peer_close(watch->peer);
        watch->peer = NULL;
    }
    return rc;
}

static int print_statuses(struct watch *watch)
{
    int rc = ask_again(watch);
    while (!rc) {
        cli_print_json(stdout, watch->status);
        if (fflush(stdout) || --watch->left == 0)
            break;
        cli_sleep(watch->interval_ns);
        rc = ask_again(watch);
    }
    return rc;
}

#ifdef MC_HAVE_TOP
static int draw_one(struct watch *watch)
{
    int rc = ask_again(watch) ?: top_screen_open(&watch->cli->err);
    if (rc)
        return rc;
    for (;; rc = ask_again(watch)) {
        if (rc)
            top_view_draw_trouble(NULL, watch->cli->err.message);
        else
            top_view_draw(NULL, watch->before, watch->status);
        if (top_screen_show(mc_clock_ns() + watch->interval_ns) == TOP_QUIT || --watch->left == 0)
            break;
    }
    top_screen_close();
    return 0;
}

static void browse(struct watch *watch, struct top_gpus *gpus)
{
    for (enum top_wish wish = TOP_STAY; wish != TOP_QUIT && watch->left > 0;) {
        gpus->chosen += gpus->count + (wish == TOP_NEXT_GPU) - (wish == TOP_PREVIOUS_GPU);
        gpus->chosen %= gpus->count;
        watch->left -= top_gpus_collect(gpus);
        const struct top_gpu *gpu = &gpus->list[gpus->chosen];
        if (gpu->status)
            top_view_draw(gpus, gpu->before, gpu->status);
        else
            top_view_draw_trouble(gpus, json_string_value(gpu->trouble));
        wish = top_screen_show(mc_clock_ns() + COLLECT_NS);
    }
}

static int draw_statuses(struct watch *watch)
{
    static struct top_gpus gpus;
    struct cli *cli = watch->cli;
    struct mc_gpus found = cli->host ? (struct mc_gpus){0} : mc_gpus_find(cli->socket);
    if (__builtin_popcountll(found.present) < 2)
        return draw_one(watch);
    int rc = top_screen_open(&cli->err);
    if (rc)
        return rc;
    if (!(rc = top_gpus_start(&gpus, &found, watch->interval_ns, &cli->err)))
        browse(watch, &gpus);
    top_screen_close();
    return rc;
}
#else
static int draw_statuses(struct watch *watch)
{
    return mc_fail(&watch->cli->err, MC_ERR_UNSUPPORTED,
                   "this manycore was built without ncursesw; use --json, or manycore status");
}
#endif

static int read_options(struct cli *cli, struct watch *watch)
{
    const char *interval = "500ms", *count = NULL;
    const struct mc_flag options[] = {
        {"interval", "TIME", "the time between updates (default: 500ms)", .value = &interval},
        {"count", "N", "end after this many updates (default: when q is pressed)", .value = &count},
        {0},
    };
    int rc = cli_parse(cli, options);
    if (rc)
        return rc;
    if (mc_value_duration("--interval", interval, &watch->interval_ns, &cli->err) ||
        (count && mc_value_integer("--count", count, 1, INT64_MAX, &watch->left, &cli->err)))
        return CLI_USAGE;
    if (watch->interval_ns < INTERVAL_MIN_NS || watch->interval_ns > INTERVAL_MAX_NS)
        return cli_usage(cli, "--interval = %s; use 10ms to 1h", interval);
    return 0;
}

int cli_top(struct cli *cli)
{
    struct watch watch = {.cli = cli, .left = INT64_MAX};
    int rc = read_options(cli, &watch);
    if (!rc)
        rc = cli->json ? print_statuses(&watch) : draw_statuses(&watch);
    json_decref(watch.before);
    json_decref(watch.status);
    cli_peer_close(watch.peer);
    return rc;
}
