/* What the two bodies of example.scale share. */
#ifndef SCALE_H
#define SCALE_H

#include <manycore/plugin.h>

/* Ports and parameters, in the order that plugin.c declares them. */
enum { IN, OUT };
enum { FACTOR };

MC_ANYWHERE static inline float scale_one(float value, float factor)
{
    return factor * value;
}

#ifdef __cplusplus
extern "C" int scale_cuda(const mc_call *call);
#else
int scale_cuda(const struct mc_call *call);
#endif

#endif
