#include "demod.h"

#include "signal/base/axes.h"
#include "signal/base/declare.h"

enum { KIND, DEVIATION };
enum { KIND_FM, KIND_AM };

WIDE_VECTORS static void demodulate_runs(const void *shared, int64_t begin, int64_t end,
                                         void *buffer)
{
    (void)buffer;
    const struct demod_job job = *(const struct demod_job *)shared;
    struct sample spare[2][TAPE_RUN];
    for (; begin < end; begin += TAPE_RUN) {
        int64_t count = least(TAPE_RUN, end - begin);
        const struct sample *run = tape_read(&job.in, begin, 1, count, spare[0]);
        if (!job.is_fm) {
            for (int64_t i = 0; i < count; i++)
                demodulate(&job, begin + i, run[i]);
            continue;
        }
        const struct sample *before = tape_read(&job.in, begin - job.channels, 1, count, spare[1]);
        for (int64_t i = 0; i < count; i++)
            job.out[begin + i] = demod_frequency(&job, run[i], before[i]);
    }
}

static void demodulate_cpu(const struct mc_call *call, const struct demod_job *job, int64_t count,
                           int64_t cost)
{
    cpu_share(call, demodulate_runs, job, count, cost, 0);
}

static int demod(const struct mc_call *call)
{
    int64_t channels = axes_channels(call);
    bool is_fm = call->params[KIND].integer == KIND_FM;
    if (!mc_type_is_complex(call->ports[PORT_IN]->type))
        return REFUSE(call, "the samples are real; put signal.shift and signal.fir before this "
                            "step, to bring the carrier to 0 Hz");
    if (!is_fm && *call->params[DEVIATION].text)
        return REFUSE(call, "deviation is for kind = fm; leave it out");
    double deviation;
    int rc = frequency_read_edge(call, "deviation", call->params[DEVIATION].text, &deviation)
                 ?: axes_check_time(call);
    if (rc < 0)
        return rc;
    struct demod_job job = {tape_open(call, call->host_state, channels), channels, is_fm,
                            deviation > 0 ? (float)(1 / (M_PI * deviation)) : 1,
                            call->ports[PORT_OUT]->data};
    RUN(demodulate, call, &job, job.in.length, 16);
    tape_close(call, &job.in, call->host_state, channels);
    axes_keep_channels(call, axes_steps(call), 1, 1);
    call->ports[PORT_OUT]->legend.unit = MC_UNIT_AMPLITUDE;
    call->ports[PORT_OUT]->legend.center = 0;
    return 0;
}

static const struct mc_port *const ports[] = {
    INPUT("Complex samples of any channels, with the carrier at 0 Hz"),
    OUTPUT(.help = "What they carry", .types = MC_TYPE_BIT(MC_F32), .max_length = "in",
           .width = SAME_CHANNELS),
    NULL,
};

static const struct mc_param *const params[] = {
    [KIND] = PARAM(CHOICE, "kind", "fm", .choices = "fm|am",
                   .help = "The turn from sample to sample, or the magnitude"),
    [DEVIATION] = PARAM(TEXT, "deviation", "",
                        .help = "The Hz that give 1; by default the output is in radians"),
    NULL,
};

const struct mc_function demod_function = FUNCTION(
    "demod", demod, 0, .help = "Demodulate FM or AM", .ports = ports, .params = params,
    .state_bytes = "8 * in.channels", .host_state_bytes = sizeof(struct ring), .state_version = 1);
