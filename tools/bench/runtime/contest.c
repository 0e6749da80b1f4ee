#include "tools/bench/runtime/contest.h"

#include "shm/base/text.h"
#include "tools/bench/runtime/direct.h"
#include "tools/bench/runtime/served.h"

#include <assert.h>

int contest_open(struct contest *contest, struct bench *bench, const char *settings,
                 struct mc_error *err)
{
    *contest = (struct contest){.bench = bench};
    return bench_daemon_connect(bench, settings, &contest->client, err);
}

void contest_close(struct contest *contest)
{
    for (struct side *side = contest->sides; side < contest->sides + contest->count; side++) {
        runner_close(side->runner);
        bench_samples_free(&side->latencies_us);
        bench_samples_free(&side->rates);
    }
    if (contest->client)
        mc_client_close(contest->client);
}

struct side *contest_side(struct contest *contest, enum way way)
{
    static const char *const names[WAY_COUNT] = {"manycore", "copies", "mapped", "batched",
                                                 "graph",    "staged", "bare"};
    assert(contest->count < CONTEST_SIDES_MAX);
    struct side *side = &contest->sides[contest->count++];
    side->name = names[way];
    return side;
}

int contest_enter(struct contest *contest, const struct work *work, enum way way,
                  struct mc_error *err)
{
    if (way == WAY_MANYCORE)
        return served_open(contest->client, work, &contest_side(contest, way)->runner, err);
    if (!contest->bench->on_gpu)
        return 0;
    return direct_open(work, way, &contest_side(contest, way)->runner, err);
}

static bool is_latency(enum figure figure)
{
    return figure == FIGURE_MEDIAN_US || figure == FIGURE_P99_US;
}

static int take_turn(struct side *side, struct schedule schedule, bool warm_up,
                     struct mc_error *err)
{
    int code = side->before ? side->before(side->context, err) : 0;
    if (code)
        return code;
    bool timed = !warm_up && is_latency(schedule.figure);
    struct turn turn = turn_from_now(schedule.turn_ms * MC_MS, timed ? &side->latencies_us : NULL);
    turn.warm_up = warm_up;
    code = side->runner->run(side->runner, &turn, err);
    int after = side->after ? side->after(side->context, code ? NULL : err) : 0;
    side->done += turn.done;
    if (!warm_up)
        bench_samples_add(&side->rates, turn_rate(&turn));
    return code ? code : after;
}

static double figure_of(struct side *side, struct schedule schedule)
{
    if (is_latency(schedule.figure))
        return bench_samples_percentile(&side->latencies_us,
                                        schedule.figure == FIGURE_P99_US ? 99 : 50);
    double rate = bench_samples_median(&side->rates);
    if (schedule.figure == FIGURE_GB_PER_S)
        return rate * (double)schedule.bytes / 1e9;
    return schedule.figure == FIGURE_US_PER_TASK ? 1e6 / rate : rate;
}

static void add_field(struct bench_result *result, const char *first, const char *second,
                      double value)
{
    struct mc_text name;
    snprintf(name.text, sizeof name.text, "%s_%s", first, second);
    bench_extra(result, name.text, value);
}

/* For a latency, the figure that is not the row's; for a rate, how far its turns lie apart. */
static void add_companion(struct bench_result *result, const char *whose, struct side *side,
                          enum figure figure)
{
    if (figure == FIGURE_MEDIAN_US) {
        add_field(result, whose, "p99_us", bench_samples_percentile(&side->latencies_us, 99));
    } else if (figure == FIGURE_P99_US) {
        add_field(result, whose, "median_us", bench_samples_median(&side->latencies_us));
    } else {
        double range =
            bench_samples_percentile(&side->rates, 100) - bench_samples_percentile(&side->rates, 0);
        add_field(result, whose, "spread_percent",
                  100 * range / bench_samples_median(&side->rates));
    }
}

static void report(struct contest *contest, struct schedule schedule, struct bench_result *result)
{
    result->ours = figure_of(&contest->sides[0], schedule);
    add_companion(result, "ours", &contest->sides[0], schedule.figure);
    if (contest->count > 1) {
        result->baseline = figure_of(&contest->sides[1], schedule);
        add_companion(result, "baseline", &contest->sides[1], schedule.figure);
    }
    for (struct side *side = contest->sides + 2; side < contest->sides + contest->count; side++) {
        double theirs = figure_of(side, schedule);
        add_field(result, "baseline", side->name, theirs);
        add_field(result, "ratio", side->name,
                  result->row->higher_is_better ? result->ours / theirs : theirs / result->ours);
    }
}

int contest_run(struct contest *contest, struct schedule schedule, struct bench_result *result,
                struct mc_error *err)
{
    schedule.turns = (uint32_t)bench_size(contest->bench, schedule.turns, 1);
    schedule.turn_ms = (uint32_t)bench_size(contest->bench, schedule.turn_ms, 5);
    int code = 0;
    for (uint32_t turn = 0; turn <= schedule.turns; turn++)
        for (uint32_t i = 0; !code && i < contest->count; i++)
            code = take_turn(&contest->sides[i], schedule, turn == 0, err);
    if (!code)
        report(contest, schedule, result);
    return code;
}
