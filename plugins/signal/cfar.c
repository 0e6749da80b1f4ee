#include "cfar.h"

#include "declare.h"

enum { TRAIN, GUARD, PFA, UNIT };
enum { SIDE_MAX = 1024 }; /* keeps a block's cells within any GPU's shared memory */

int cfar_plan(const struct mc_call *call, struct cfar_job *job)
{
    struct cursor *cursor = call->host_state;
    const struct mc_array *in = call->ports[PORT_IN];
    struct mc_array *out = call->ports[PORT_OUT];
    int32_t guard = (int32_t)call->params[GUARD].integer;
    int32_t reach = guard + (int32_t)call->params[TRAIN].integer;
    bool waiting = cursor->next < 0, relaid = cursor->capacity != 2 * reach || in->width > 1;

    *job = (struct cfar_job){
        .tape = tape_open(call, cursor, 2 * reach, reach),
        .width = in->width > 1 ? (int64_t)in->width : 0,
        .guard = guard,
        .reach = reach,
        .unit = mc_type_is_complex(in->type) ? CFAR_AMPLITUDE
                                             : (enum cfar_unit)call->params[UNIT].integer,
        .log_odds = (float)-log(call->params[PFA].real),
        .out = out->data,
    };
    if (waiting && relaid)
        return call->host->fail(call, MC_ERR_INVALID,
                                "train + guard and the input's shape cannot change in the middle "
                                "of a row; open a new pipeline");
    /* In an endless row, a cell waits for the neighbours that follow it. */
    bool complete = job->width || call->flags & MC_CALL_LAST_BATCH;
    job->first = cursor->next;
    job->count = greatest(job->tape.length - (complete ? 0 : reach) - job->first, 0);
    tape_advance(call, &job->tape, cursor, job->first + job->count, job->width ? 0 : reach);
    out->length = job->count;
    out->width = in->width;
    return 0;
}

struct cpu_work {
    struct cfar_job job;
    float *powers; /* from position job.first - job.reach */
    struct mc_stop stop;
};

static void find_powers(void *arg, uint64_t begin, uint64_t end, uint32_t worker)
{
    (void)worker;
    const struct cpu_work work = *(const struct cpu_work *)arg;
    for (uint64_t i = begin; i < end; i++)
        work.powers[i] = cfar_power(&work.job, work.job.first - work.job.reach + (int64_t)i);
}

static void test_cells(void *arg, uint64_t begin, uint64_t end, uint32_t worker)
{
    (void)worker;
    const struct cpu_work work = *(const struct cpu_work *)arg;
    if (mc_stop_requested(work.stop))
        return;
    for (uint64_t i = begin; i < end; i++)
        cfar_test(&work.job, (int64_t)i, work.powers + work.job.reach + i);
}

static int cfar_cpu(const struct mc_call *call)
{
    struct cpu_work work = {.powers = call->scratch, .stop = call->stop};
    const struct cfar_job *job = &work.job;
    int rc = cfar_plan(call, &work.job);
    if (rc < 0)
        return rc;
    call->host->parallel_for(call, job->count + 2 * job->reach, CPU_GRAIN, find_powers, &work);
    call->host->parallel_for(call, job->count, 4 * CPU_GRAIN / job->reach, test_cells, &work);
    return tape_close_cpu(call, &job->tape);
}

static const struct mc_port *const ports[] = {
    INPUT("Cells, in rows or as one endless row"),
    OUTPUT(.help = "1 for a detection and 0 for none, in the same shape",
           .types = MC_TYPE_BIT(MC_U8), .max_length = "in + train + guard", .width = "in.width"),
    NULL,
};

static const struct mc_param *const params[] = {
    [TRAIN] = PARAM(INTEGER, "train", "16", .min = 1, .max = SIDE_MAX,
                    .help = "Cells on each side from which the noise is estimated"),
    [GUARD] = PARAM(INTEGER, "guard", "2", .max = SIDE_MAX,
                    .help = "Cells on each side that are left out, next to the one under test"),
    [PFA] = PARAM(REAL, "pfa", "1e-6", .min = 1e-30, .max = 0.5,
                  .help = "The chance that a cell of noise is a detection"),
    [UNIT] = PARAM(CHOICE, "unit", "db", .choices = "db|linear|amplitude",
                   .help = "What real cells hold; complex ones are always amplitudes"),
    NULL,
};

const struct mc_function cfar_function = {
    .size = sizeof(struct mc_function),
    .name = "cfar",
    .help = "Find the cells that stand out from the average of their neighbours",
    .ports = ports,
    .params = params,
    .cuda = IF_CUDA(cfar_cuda),
    .cpu = cfar_cpu,
    .cpu_scratch_bytes = "4 * (in + 3 * (train + guard))",
    .state_bytes = "8 * 2 * (train + guard)",
    .host_state_bytes = sizeof(struct cursor),
    .state_version = 1,
};
