#include "average.h"

#include "signal/base/axes.h"
#include "signal/base/declare.h"

enum { ROWS, PARTIAL };
enum { PARTIAL_KEEP, PARTIAL_DROP };
enum { TERMS = 64 }; /* of one sum, at most */
enum { SUMS_AT_ONCE = 1024 };

#define ALL_ROWS (INT64_C(1) << 60)

struct average_state {
    int64_t columns, held;
    int64_t side; /* the state has two rows of totals: one is read while the other is written */
};

SHARED void add_run(const struct tape *in, uint32_t type, int64_t position, int64_t count,
                    double *re, double *im)
{
    for (int64_t i = 0; i < count; i++) {
        struct sample value = sample_load(in->batch, type, position + i);
        re[i] += value.re;
        if (type != MC_F32)
            im[i] += value.im;
    }
}

/* A group's totals lie as its first terms do, so the CPU takes a run of them at a time. */
WIDE_VECTORS static void sum_runs(const void *shared, int64_t begin, int64_t end, void *buffer)
{
    (void)buffer;
    const struct average_job job = *(const struct average_job *)shared;
    int64_t stride = job.parts.by * job.columns.by;
    for (int64_t count; begin < end; begin += count) {
        int64_t group = begin / stride, stop = average_start(&job, group + 1) * job.columns.by;
        int64_t at = average_start(&job, group) * job.columns.by + begin % stride;
        double re[SUMS_AT_ONCE] = {0}, im[SUMS_AT_ONCE] = {0};
        count = least(SUMS_AT_ONCE, least(end - begin, stride - begin % stride));
        for (; at < stop; at += stride) {
            if (job.in.type == MC_F32)
                add_run(&job.in, MC_F32, at, least(count, stop - at), re, im);
            else if (job.in.type == MC_CF32)
                add_run(&job.in, MC_CF32, at, least(count, stop - at), re, im);
            else
                add_run(&job.in, job.in.type, at, least(count, stop - at), re, im);
        }
        for (int64_t i = 0; i < count; i++)
            job.totals[begin + i] = (struct total){re[i], im[i]};
    }
}

static void average_part_cpu(const struct mc_call *call, const struct average_job *job,
                             int64_t count, int64_t cost)
{
    cpu_share(call, sum_runs, job, count, cost, 0);
}

static void sum_parts(const struct mc_call *call, struct average_job *job, int64_t groups)
{
    int64_t longest = least(job->rows, job->steps), cells = groups * job->columns.by;
    /* Odd, so that a part's rows do not all fall into the same sets of a cache. */
    job->parts = divisor_of(divide_up(longest, TERMS) | 1);
    if (job->parts.by == 1)
        return;
    job->totals = call->scratch;
    RUN(average_part, call, job, cells * job->parts.by, TERMS);
    for (job->live = job->parts.by; job->live > 1; job->live = job->folded.by) {
        job->folded = divisor_of(divide_up(job->live, TERMS));
        RUN(average_fold, call, job, cells * job->folded.by, TERMS);
    }
}

static int average(const struct mc_call *call)
{
    struct average_state *state = call->host_state;
    int64_t rows = call->params[ROWS].integer ?: ALL_ROWS, columns = axes_channels(call);
    bool keeps = call->params[PARTIAL].integer == PARTIAL_KEEP;
    if (rows == ALL_ROWS && !keeps)
        return REFUSE(call, "partial = drop is for groups; set rows, or leave it out");
    int64_t earlier = state->columns == columns ? clamp(state->held, 0, ALL_ROWS) : 0;
    struct total *sides = call->state;
    struct average_job job = {.in = tape_of(call),
                              .steps = axes_steps(call),
                              .rows = rows,
                              .earlier = earlier,
                              .held = least(earlier, rows),
                              .columns = divisor_of(columns),
                              .carried = sides + (state->side & 1) * columns,
                              .carry = sides + (~state->side & 1) * columns,
                              .out = sink_of(call)};
    int64_t total = job.held + job.steps, groups = divide_up(total, rows);
    job.finished = is_last_batch(call) && keeps ? groups : total / rows;
    sum_parts(call, &job, groups);
    RUN(average_finish, call, &job, groups * columns, job.totals ? 1 : least(rows, TERMS));
    *state = (struct average_state){columns, total % rows, ~state->side & 1};
    axes_keep_channels(call, job.finished, rows != ALL_ROWS, rows);
    return 0;
}

static const struct mc_port *const ports[] = {
    INPUT("Rows, such as spectra; or samples"),
    OUTPUT(.help = "A row for each group", .types = FLOAT_TYPES, .width = SAME_CHANNELS,
           .max_length = "(rows > 0) * in / max(rows, 1) + 2 * in.channels"),
    NULL,
};

static const struct mc_param *const params[] = {
    [ROWS] = PARAM(INTEGER, "rows", "0", .max = 1e12,
                   .help = "Rows in a group; 0 for one mean of all, at the stream's end"),
    [PARTIAL] = PARAM(CHOICE, "partial", "keep", .choices = "keep|drop",
                      .help = "What to do with a group that the stream's end cuts short"),
    NULL,
};

/* With r rows in a group and n in the batch, there are at most n / r + 2 groups of min(n, r) / 64 +
 * 2 parts, and parts only where r is above 64. */
const struct mc_function average_function = FUNCTION(
    "average", average, 0, .help = "The mean of each group of rows", .ports = ports,
    .params = params, SCRATCH("((rows == 0) + (rows > 64)) * 16 * (in / 12 + 4 * in.channels)"),
    .state_bytes = "2 * 16 * in.channels", .host_state_bytes = sizeof(struct average_state),
    .state_version = 2);
