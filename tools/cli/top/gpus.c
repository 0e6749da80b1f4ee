#include "tools/cli/top/gpus.h"

#include "tools/cli/peer/peer.h"
#include "tools/cli/top/screen.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>

enum { CELL_WIDTH = 40, BAR_WIDTH = 6 };

static json_t *ask(const struct top_gpu *gpu, struct cli_peer **peer)
{
    struct cli_place place = {"never", .socket = gpu->socket.path};
    struct mc_error err;
    json_t *status;
    if ((*peer || !cli_peer_open_at(place, peer, &err)) &&
        !cli_peer_ask(*peer, CLI_STATUS, NULL, &status, &err))
        return status;
    cli_peer_close(*peer);
    *peer = NULL;
    return mc_json_printable(err.message);
}

static void *keep_asking(void *arg)
{
    struct top_gpu *gpu = arg;
    for (struct cli_peer *peer = NULL;; cli_sleep(gpu->interval_ns))
        json_decref(atomic_exchange(&gpu->news, ask(gpu, &peer)));
    return NULL;
}

int top_gpus_start(struct top_gpus *gpus, const struct mc_gpus *found, uint64_t interval_ns,
                   struct mc_error *err)
{
    /* Signals, such as a window's new size, are for the thread that waits for keys. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    int cause = 0;
    for (uint32_t number = 0; !cause && number < MC_GPUS_MAX; number++) {
        if (!mc_gpus_has(found, number))
            continue;
        if (number == found->own)
            gpus->chosen = gpus->count;
        struct top_gpu *gpu = &gpus->list[gpus->count++];
        *gpu = (struct top_gpu){number, mc_gpus_socket(found, number), .interval_ns = interval_ns};
        pthread_t thread;
        cause = pthread_create(&thread, NULL, keep_asking, gpu) ?: pthread_detach(thread);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = cause;
    return cause ? mc_fail_errno(err, "cannot start a thread for each GPU") : 0;
}

static bool collect(struct top_gpu *gpu)
{
    json_t *news = atomic_exchange(&gpu->news, NULL);
    if (!news)
        return false;
    json_decref(gpu->before);
    json_decref(gpu->trouble);
    gpu->before = gpu->status;
    gpu->status = json_is_object(news) ? news : NULL;
    gpu->trouble = json_is_object(news) ? NULL : news;
    return true;
}

bool top_gpus_collect(struct top_gpus *gpus)
{
    bool has_news = false;
    for (size_t i = 0; i < gpus->count; i++)
        has_news |= collect(&gpus->list[i]) && i == gpus->chosen;
    return has_news;
}

static void draw_load(struct top_pen *pen, const json_t *status)
{
    const json_t *slots = json_object_get(status, "slots"), *item;
    const char *state = mc_json_text(status, "state"), *priority;
    double occupancy = 0;
    long long waiting = 0;
    size_t i;
    json_array_foreach (slots, i, item)
        occupancy += cli_real(item, "occupancy") / (double)json_array_size(slots);
    json_object_foreach (json_object_get(status, "waiting"), priority, item)
        waiting += json_integer_value(item);
    bool is_ready = strcmp(state, "ready") == 0;
    top_print(pen, is_ready ? TOP_PLAIN : TOP_RED, 0, " %-6s ",
              is_ready ? mc_json_text(status, "mode") : state);
    top_print_bar(pen, TOP_GREEN, BAR_WIDTH, occupancy);
    top_print(pen, TOP_PLAIN, 0, " %3.0f%% ", 100 * occupancy);
    top_print(pen, waiting ? TOP_YELLOW : TOP_DIM, 0, "%lld waiting", waiting);
}

int top_gpus_draw(const struct top_gpus *gpus, int width)
{
    int columns = width > CELL_WIDTH ? width / CELL_WIDTH : 1, row = 0;
    for (size_t i = 0; i < gpus->count; i++) {
        const struct top_gpu *gpu = &gpus->list[i];
        int column = (int)i % columns * CELL_WIDTH;
        row = (int)i / columns;
        struct top_pen pen = {row, column, width < CELL_WIDTH ? width : column + CELL_WIDTH - 1};
        top_print(&pen, i == gpus->chosen ? TOP_TITLE : TOP_PLAIN, 0, "%cGPU %u",
                  i == gpus->chosen ? '>' : ' ', gpu->number);
        if (gpu->status)
            draw_load(&pen, gpu->status);
        else
            top_print(&pen, gpu->trouble ? TOP_RED : TOP_DIM, 0,
                      gpu->trouble ? " no answer" : " asking");
    }
    return row + 1;
}
