#include "power.h"

#include "signal/base/axes.h"
#include "signal/base/declare.h"
#include "transform.h"

#include <string.h>

enum { UNIT, FLOOR };
enum { UNIT_DB, UNIT_LINEAR };                      /* that power gives */
enum { TAKES_AUTO, TAKES_LINEAR, TAKES_AMPLITUDE }; /* that decibels takes */
enum { DEFAULT_FLOOR = -200 };

/* 10 log10f(), a call of which would keep a loop from using vectors. The power is 2^octaves times
 * a rest within a factor of sqrt(2) of 1, whose logarithm is the series of 2 atanh(s). Zero and
 * subnormal numbers come out below every floor. */
static inline float decibels_of(float power)
{
    enum { FRACTION_BITS = 23, HALF_ROOT_TWO = 0x3f3504f3 };
    /* Of an octave. The first part has so few bits that its multiples are exact. */
    const float coarse_db = 3.01025390625f, fine_db = (float)(10 * M_LN2 / M_LN10 - coarse_db);
    int32_t bits;
    float rest;
    memcpy(&bits, &power, sizeof bits);
    bits &= INT32_MAX;
    int32_t octaves = (bits - HALF_ROOT_TWO) >> FRACTION_BITS;
    uint32_t rest_bits = (uint32_t)bits - ((uint32_t)octaves << FRACTION_BITS);
    memcpy(&rest, &rest_bits, sizeof rest);
    float s = (rest - 1) / (rest + 1), ss = s * s, first = s * (float)(20 / M_LN10);
    float rest_db =
        first + first * ss * (1.0f / 3 + ss * (1.0f / 5 + ss * (1.0f / 7 + ss * (1.0f / 9))));
    float level_db = (float)octaves * coarse_db + ((float)octaves * fine_db + rest_db);
    level_db = power < INFINITY ? level_db : power;
    return power < 0 ? NAN : level_db;
}

SHARED void measure_as(const struct power_job *job, uint32_t type, int64_t begin, int64_t end)
{
    for (int64_t i = begin; i < end; i++) {
        float power = power_linear(job, sample_load(job->in, type, i));
        job->out[i] = job->decibels ? power_floored(job, decibels_of(power)) : power;
    }
}

/* With the type known, the compiler uses vectors. */
WIDE_VECTORS static void measure(const void *shared, int64_t begin, int64_t end, void *buffer)
{
    (void)buffer;
    const struct power_job job = *(const struct power_job *)shared;
    if (job.type == MC_CF32)
        measure_as(&job, MC_CF32, begin, end);
    else if (job.type == MC_F32)
        measure_as(&job, MC_F32, begin, end);
    else
        measure_as(&job, job.type, begin, end);
}

static void power_cpu(const struct mc_call *call, const struct power_job *job)
{
    cpu_share(call, measure, job, job->count, 1, 0);
}

static int convert(const struct mc_call *call, bool squares, bool to_decibels)
{
    const struct mc_array *in = call->ports[PORT_IN];
    struct mc_array *out = call->ports[PORT_OUT];
    struct power_job job = {in->data, in->type,    (int64_t)in->length,
                            squares,  to_decibels, (float)call->params[FLOOR].real,
                            out->data};
    axes_keep_rows(call, (int64_t)in->width);
    out->legend.unit = to_decibels ? MC_UNIT_DB : MC_UNIT_POWER;
    if (!transform_finish(call, &job))
        RUN(power, call, &job);
    return 0;
}

static int power(const struct mc_call *call)
{
    bool to_decibels = call->params[UNIT].integer == UNIT_DB;
    if (!to_decibels && call->params[FLOOR].real != DEFAULT_FLOOR)
        return REFUSE(call, "floor is for unit = db; leave it out");
    return convert(call, true, to_decibels);
}

static int decibels(const struct mc_call *call)
{
    const struct mc_array *in = call->ports[PORT_IN];
    int64_t takes = call->params[UNIT].integer;
    bool is_complex = mc_type_is_complex(in->type);
    if (is_complex && takes == TAKES_LINEAR)
        return REFUSE(call, "unit = linear, but complex samples are amplitudes; leave it out");
    if (!takes && in->legend.unit == MC_UNIT_DB)
        return REFUSE(call, "the input is in dB already; leave this step out");
    if (!takes && !is_complex && !in->legend.unit)
        return REFUSE(call, "the input's unit is unknown; set unit to linear or amplitude");
    return convert(
        call, takes ? takes == TAKES_AMPLITUDE : is_complex || in->legend.unit == MC_UNIT_AMPLITUDE,
        true);
}

static const struct mc_port *const ports[] = {
    INPUT("Samples or spectra"),
    OUTPUT(.help = "Their power, in the same shape", .types = MC_TYPE_BIT(MC_F32),
           .max_length = "in", .width = "in.width"),
    NULL,
};

#define FLOOR_PARAM                                                                                \
    PARAM(REAL, "floor", "-200", .min = -370, .max = 370,                                          \
          .help = "The least result in dB, which is also that of silence")

static const struct mc_param *const power_params[] = {
    [UNIT] = PARAM(CHOICE, "unit", "db", .choices = "db|linear", .help = "The output's unit"),
    [FLOOR] = FLOOR_PARAM,
    NULL,
};

static const struct mc_param *const decibels_params[] = {
    [UNIT] = PARAM(CHOICE, "unit", "auto", .choices = "auto|linear|amplitude",
                   .help = "What the input holds; auto goes by the step before"),
    [FLOOR] = FLOOR_PARAM,
    NULL,
};

const struct mc_function power_function = FUNCTION(
    "power", power, MC_FUNCTION_CAPTURABLE, .help = "The squared magnitude of each sample, in dB",
    .ports = ports, .params = power_params);

const struct mc_function decibels_function =
    FUNCTION("decibels", decibels, MC_FUNCTION_CAPTURABLE, .help = "Powers or amplitudes in dB",
             .ports = ports, .params = decibels_params);
