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

SHARED float power_value(const struct power_job *job, struct sample value)
{
    float power = job->squares ? sample_power(value) : value.re;
    if (job->decibels) {
        power = 10 * log10f(power);
        if (power < job->floor_db) /* not fmaxf(), which would hide a NaN */
            power = job->floor_db;
    }
    return power;
}

SIGNAL_C void power_cuda(const struct mc_call *call, const struct power_job *job);

#endif
