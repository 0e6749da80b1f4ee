/* Rows with several client processes. */
#include "shm/base/fail.h"
#include "tools/bench/runtime/contest.h"
#include "tools/bench/runtime/crowd.h"
#include "tools/bench/runtime/mps.h"
#include "tools/bench/runtime/rows.h"

static const struct work small_task = {.bytes = 4 * MC_KIB, .depth = 256};
static const struct work one_at_a_time = {.ms = 0.1, .bytes = 4 * MC_KIB, .depth = 1};

struct arena {
    struct contest contest;
    struct crowd *ours;
    struct crowd *theirs;
    struct mps mps;
};

static int enter(struct arena *arena, struct crowd *crowd, enum way way, struct mc_error *err)
{
    return crowd_runner(crowd, way, &contest_side(&arena->contest, way)->runner, err);
}

static int open_arena(struct arena *arena, struct bench *bench, uint32_t clients,
                      const struct work *work, struct mc_error *err)
{
    int code = contest_open(&arena->contest, bench, "", err);
    if (!code)
        code = crowd_start(clients, work, bench_daemon_option(bench), NULL, &arena->ours, err);
    return code ? code : enter(arena, arena->ours, WAY_MANYCORE, err);
}

static void close_arena(struct arena *arena)
{
    contest_close(&arena->contest);
    crowd_stop(arena->ours);
    crowd_stop(arena->theirs);
    mps_stop(&arena->mps);
}

int row_small_tasks(struct bench *bench, struct bench_result *result, struct mc_error *err)
{
    static const enum way baselines[] = {WAY_COPIES, WAY_MAPPED, WAY_BATCHED};
    struct arena arena = {0};
    int code = open_arena(&arena, bench, 4, &small_task, err);
    for (size_t i = 0; !code && i < MC_COUNT(baselines); i++)
        code = contest_enter(&arena.contest, &small_task, baselines[i], err);
    if (!code)
        code = contest_run(&arena.contest, (struct schedule){FIGURE_TASKS_PER_S, 5, 50, 0}, result,
                           err);
    close_arena(&arena);
    return code;
}

static int enter_contexts(struct arena *arena, uint32_t clients, bool with_mps,
                          struct mc_error *err)
{
    int code = with_mps ? mps_start(&arena->mps, arena->contest.bench->folder, err) : 0;
    if (!code)
        code = crowd_start(clients, &one_at_a_time, "", with_mps ? arena->mps.folder : NULL,
                           &arena->theirs, err);
    if (!code)
        code = enter(arena, arena->theirs, WAY_COPIES, err);
    if (code && with_mps) {
        mc_error_prefix(err, "MPS does not work here");
        return MC_ERR_UNSUPPORTED;
    }
    return code ? code : enter(arena, arena->theirs, WAY_MAPPED, err);
}

static int run_clients(struct bench *bench, bool with_mps, struct bench_result *result,
                       struct mc_error *err)
{
    uint32_t clients = (uint32_t)bench_size(bench, CROWD_MAX, 2);
    struct arena arena = {0};
    int code = open_arena(&arena, bench, clients, &one_at_a_time, err);
    if (!code && bench->on_gpu)
        code = enter_contexts(&arena, clients, with_mps, err);
    if (!code)
        code = contest_run(&arena.contest, (struct schedule){FIGURE_TASKS_PER_S, 5, 60, 0}, result,
                           err);
    close_arena(&arena);
    return code;
}

int row_clients(struct bench *bench, struct bench_result *result, struct mc_error *err)
{
    return run_clients(bench, false, result, err);
}

int row_clients_mps(struct bench *bench, struct bench_result *result, struct mc_error *err)
{
    if (!bench->on_gpu)
        return mc_fail(err, MC_ERR_UNSUPPORTED, "MPS needs a GPU");
    return run_clients(bench, true, result, err);
}
