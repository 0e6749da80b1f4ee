#include "shift.h"

#include "signal/base/axes.h"
#include "signal/base/declare.h"

enum { BY };
enum { FUSED_FROM = 32768 }; /* samples; a filter has too few blocks to mix fewer as fast */

/* A double's 53 bits would let the phase drift by a thousandth of a turn in some days. */
static int read_step(const struct mc_call *call, uint64_t *step_out, double *hz_out)
{
    struct frequency by;
    double rate;
    int rc = frequency_read(call, "by", call->params[BY].text, &by);
    if (rc < 0 || by.hz == 0 || (rc = frequency_need_rate(call, "by", &rate)) < 0)
        return rc;
    if (fabs(by.hz) > rate / 2)
        return REFUSE(
            call, "by = %.10g Hz; use at most %.10g Hz either way, half of this step's input rate",
            by.hz, rate / 2);
    uint64_t step = (uint64_t)roundl(ldexpl((long double)fabs(by.hz) / rate, 64));
    *hz_out = by.hz;
    *step_out = by.hz < 0 ? -step : step;
    return 0;
}

static int shift(const struct mc_call *call)
{
    uint64_t *phase = call->host_state;
    struct shift_job job = {
        tape_of(call), divisor_of(axes_channels(call)), {*phase, 0}, call->ports[PORT_OUT]->data};
    double hz = 0;
    int rc = read_step(call, &job.mixer.step, &hz) ?: axes_check_time(call);
    if (rc < 0)
        return rc;
    _Static_assert(sizeof job <= MC_NOTE_BYTES, "a note holds it");
    if (job.in.length >= FUSED_FROM &&
        (may_leave_to(call, &job.in, "fir") || may_leave_to(call, &job.in, "resample")))
        *(struct shift_job *)call->note_out = job;
    else
        RUN(shift_mix, call, &job, job.in.length, 4);
    *phase += job.mixer.step * (uint64_t)axes_steps(call);
    axes_keep_channels(call, axes_steps(call), 1, 1);
    struct mc_legend *legend = &call->ports[PORT_OUT]->legend;
    legend->unit = MC_UNIT_AMPLITUDE;
    legend->center -= legend->center != 0 ? hz : 0;
    return 0;
}

static const struct mc_port *const ports[] = {
    INPUT("Samples of any channels"),
    OUTPUT(.help = "The same, moved in frequency", .types = MC_TYPE_BIT(MC_CF32),
           .max_length = "in", .width = SAME_CHANNELS),
    NULL,
};

static const struct mc_param *const params[] = {
    [BY] =
        PARAM(TEXT, "by", "0", .help = "Hz to add to every frequency; -250k brings 250 kHz to 0"),
    NULL,
};

const struct mc_function shift_function = FUNCTION(
    "shift", shift, 0, .help = "Mix with an oscillator, whose phase stays exact", .ports = ports,
    .params = params, .host_state_bytes = sizeof(uint64_t), .state_version = 1);
