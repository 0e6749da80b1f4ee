#include "bundled.h"
#include "engine.h"

enum {
    ITEM_GRAIN = 4096,
    SORT_GRAIN = 1 << 16,
    RADIX_BITS = 8,
    RADIX = 1 << RADIX_BITS,
    SORT_PARTS = 16
};

typedef void piece_runner(void *launch, uint64_t begin, uint64_t end, uint32_t worker);

struct launch {
    const void *arguments;
    const struct color_work *work;
    struct mc_stop stop;
    int tier;
};

COLOR_STEP void finish_team(struct color_team *team)
{
    struct color_wave *wave = team->work->into;
    color_team_flush(team);
    if (team->sum != 0)
        __atomic_fetch_add(&wave->sum, team->sum, __ATOMIC_RELAXED);
    if (team->marks != 0)
        __atomic_fetch_or(&wave->marks, team->marks, __ATOMIC_RELAXED);
    uint64_t peak = __atomic_load_n(&wave->peak, __ATOMIC_RELAXED);
    while (peak < team->peak && !__atomic_compare_exchange_n(&wave->peak, &peak, team->peak, true,
                                                             __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
}

COLOR_STEP int64_t item_at(const struct launch *launch, uint64_t index)
{
    (void)launch;
    return (int64_t)index;
}

COLOR_STEP int32_t vertex_at(const struct launch *launch, uint64_t index)
{
    const struct color_work *work = launch->work;
    return *color_list_item(&work->list, launch->tier,
                            (int64_t)index + work->from->begin[launch->tier]);
}

/* The arguments are copied so that the compiler can keep them in registers. */
#define DEFINE_RUNNER(name, type, at)                                                              \
    static void run_##name(void *shared, uint64_t begin, uint64_t end, uint32_t worker)            \
    {                                                                                              \
        (void)worker;                                                                              \
        const struct launch *launch = shared;                                                      \
        const struct type arguments = *(const struct type *)launch->arguments;                     \
        struct color_team_memory memory;                                                           \
        struct color_team team = {.work = launch->work, .memory = &memory};                        \
        end = mc_stop_requested(launch->stop) ? begin : end;                                       \
        for (uint64_t i = begin; i < end; i++)                                                     \
            color_step_##name(&arguments, &team, at(launch, i));                                   \
        finish_team(&team);                                                                        \
    }
#define DEFINE_ITEM_RUNNER(name, type, enlists) DEFINE_RUNNER(name, type, item_at)
#define DEFINE_TEAM_RUNNER(name, type, enlists) DEFINE_RUNNER(name, type, vertex_at)
#define NAME_RUNNER(name, type, enlists) run_##name,

COLOR_ITEM_STEPS(DEFINE_ITEM_RUNNER)
COLOR_BLOCK_STEPS(DEFINE_ITEM_RUNNER)
COLOR_TEAM_STEPS(DEFINE_TEAM_RUNNER)

static piece_runner *const runners[] = {COLOR_ITEM_STEPS(NAME_RUNNER) COLOR_BLOCK_STEPS(NAME_RUNNER)
                                            COLOR_TEAM_STEPS(NAME_RUNNER)};

static void share_out(const struct color_run *run, uint64_t count, uint64_t grain,
                      piece_runner *runner, void *shared)
{
    if (count > grain)
        run->job.call->host->parallel_for(run->job.call, count, grain, runner, shared);
    else if (count > 0)
        runner(shared, 0, count, 0);
}

static void cpu_launch(struct color_run *run, enum color_step step, const void *arguments,
                       const struct color_work *work)
{
    static const uint64_t grains[COLOR_TIERS] = {1024, 64, 4};
    struct launch launch = {arguments, work, run->job.call->stop, 0};
    if (color_must_end(run))
        return;
    if (!work->from) {
        share_out(run, work->count, ITEM_GRAIN, runners[step], &launch);
        return;
    }
    for (launch.tier = COLOR_HEAVY; launch.tier >= COLOR_LIGHT; launch.tier--) {
        work->into->begin[launch.tier] = color_work_begin(work, launch.tier);
        share_out(run, work->from->size[launch.tier], grains[launch.tier], runners[step], &launch);
    }
}

static void cpu_fill(struct color_run *run, void *to, int byte, uint64_t bytes)
{
    if (!color_must_end(run))
        memset(to, byte, bytes);
}

static int cpu_wait(struct color_run *run, bool last)
{
    (void)last;
    color_must_end(run);
    return run->status;
}

static int cpu_fetch(struct color_run *run, void *to, const void *from, uint64_t bytes)
{
    if (!color_must_end(run) && bytes > 0)
        memcpy(to, from, bytes);
    return run->status;
}

static void cpu_copy(struct color_run *run, void *to, const void *from, uint64_t bytes)
{
    cpu_fetch(run, to, from, bytes);
}

static void cpu_scan(struct color_run *run, void *values, int64_t count, bool wide)
{
    if (color_must_end(run))
        return;
    for (int64_t i = 1; i < count; i++) {
        if (wide)
            ((int64_t *)values)[i] += ((int64_t *)values)[i - 1];
        else
            ((int32_t *)values)[i] += ((int32_t *)values)[i - 1];
    }
}

struct radix_pass {
    const uint64_t *from;
    uint64_t *to; /* NULL while the digits are only counted */
    uint64_t grain;
    int shift;
    uint64_t digit_mask;
    uint32_t places[SORT_PARTS][RADIX];
};

static void deal_digits(void *shared, uint64_t begin, uint64_t end, uint32_t worker)
{
    (void)worker;
    struct radix_pass *pass = shared;
    uint32_t *places = pass->places[begin / pass->grain];
    for (uint64_t i = begin; i < end; i++) {
        uint32_t place = places[pass->from[i] >> pass->shift & pass->digit_mask]++;
        if (pass->to)
            pass->to[place] = pass->from[i];
    }
}

static void sort_digit(const struct color_run *run, struct radix_pass *pass, uint64_t *to,
                       int32_t count)
{
    share_out(run, count, pass->grain, deal_digits, pass);
    uint32_t total = 0;
    for (int digit = 0; digit < RADIX; digit++) {
        for (int part = 0; part < SORT_PARTS; part++) {
            total += pass->places[part][digit];
            pass->places[part][digit] = total - pass->places[part][digit];
        }
    }
    pass->to = to;
    share_out(run, count, pass->grain, deal_digits, pass);
}

static void cpu_sort(struct color_run *run, uint64_t *values, int32_t count, int low_bit,
                     int end_bit)
{
    struct color_arena before = run->job.scratch;
    uint64_t *from = values, *to = color_allocate(run, count, sizeof *to);
    uint64_t differing = 0;
    for (int32_t i = 1; i < count && run->status == 0; i++)
        differing |= values[i] ^ values[0];
    for (int shift = low_bit; shift < end_bit && !color_must_end(run); shift += RADIX_BITS) {
        int bits = end_bit - shift < RADIX_BITS ? end_bit - shift : RADIX_BITS;
        struct radix_pass pass = {.from = from,
                                  .grain = count / SORT_PARTS + SORT_GRAIN,
                                  .shift = shift,
                                  .digit_mask = (UINT64_C(1) << bits) - 1};
        if ((differing >> shift & pass.digit_mask) == 0)
            continue;
        sort_digit(run, &pass, to, count);
        to = from;
        from = pass.to;
    }
    if (from != values)
        cpu_copy(run, values, from, count * sizeof *values);
    run->job.scratch = before;
}

static void cpu_start_clock(struct color_run *run)
{
    run->clock_ns = clock_ns();
}

static double cpu_stop_clock(struct color_run *run)
{
    return (double)(clock_ns() - run->clock_ns) / 1e6;
}

const struct color_engine color_cpu_engine = {
    .on_host = true,
    .launch = cpu_launch,
    .fill = cpu_fill,
    .copy = cpu_copy,
    .fetch = cpu_fetch,
    .wait = cpu_wait,
    .scan = cpu_scan,
    .sort = cpu_sort,
    .start_clock = cpu_start_clock,
    .stop_clock = cpu_stop_clock,
    .fast = color_fast_cpu,
};
