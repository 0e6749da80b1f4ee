/* signal.power and signal.decibels: each sample's power, linear or in dB. */
#ifndef SIGNAL_POWER_H
#define SIGNAL_POWER_H

#include "signal/base/each.h"

struct power_job {
    const void *in;
    uint32_t type;
    int64_t count;
    bool squares; /* the input holds amplitudes, and not powers */
    bool decibels;
    float floor_db;
    float *out;
};

SHARED float power_linear(const struct power_job *job, struct sample value)
{
    return job->squares ? sample_power(value) : value.re;
}

/* Not fmaxf(), which would hide a NaN. */
SHARED float power_floored(const struct power_job *job, float level_db)
{
    return level_db < job->floor_db ? job->floor_db : level_db;
}

SHARED float power_value(const struct power_job *job, struct sample value)
{
    float power = power_linear(job, value);
    if (job->decibels)
        power = power_floored(job, 10 * log10f(power));
    return power;
}

SIGNAL_C void power_cuda(const struct mc_call *call, const struct power_job *job);

#endif
