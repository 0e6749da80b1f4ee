/* signal.iir. A recursion is serial, but it is linear: the delays at the end of a *chunk* are those
 * that its samples would leave after silence, plus a matrix times those at its start. So all chunks
 * first run from silence. A tree then joins their ends, and hands each chunk its true start, from
 * which it runs again. A *lane* is a channel's real or imaginary part. All of it is in double
 * precision. */
#ifndef SIGNAL_IIR_H
#define SIGNAL_IIR_H

#include "sections.h"
#include "signal/base/tape.h"

enum { IIR_CHUNK = 128, IIR_FAN = 8, IIR_LEVELS = 10, DELAYS_MAX = 2 * SECTIONS_MAX };

/* A level of the tree has a row of delays for each of its nodes and lanes. */
struct iir_job {
    struct cascade cascade;
    const void *in;
    uint32_t type; /* of a sample's parts */
    float *out;    /* NULL for the run from silence */
    struct divisor lanes;
    int64_t steps;
    double *nodes, *parents;
    int64_t node_count;
    const double *matrix; /* what a node of this level does to the delays */
    double *carried;      /* from batch to batch */
};

SHARED void iir_run_as(const struct iir_job *job, int most, int64_t index)
{
    struct division chunk = divide(index, job->lanes);
    int count = (int)job->cascade.count;
    double delays[DELAYS_MAX], *node = job->nodes + index * 2 * count;
    UNROLL(32)
    for (int d = 0; d < 2 * most; d++)
        delays[d] = job->out && d < 2 * count ? node[d] : 0;
    int64_t first = chunk.quotient * IIR_CHUNK, end = least(first + IIR_CHUNK, job->steps);
    for (int64_t at = first * job->lanes.by + chunk.rest; at < end * job->lanes.by;
         at += job->lanes.by) {
        double value = cascade_step(job->cascade.sections, count, most, delays,
                                    sample_load(job->in, job->type, at).re);
        if (job->out)
            job->out[at] = (float)value;
    }
    if (job->out && end < job->steps)
        return;
    double *ends = job->out ? job->carried + chunk.rest * 2 * count : node;
    UNROLL(32)
    for (int d = 0; d < 2 * most; d++)
        if (d < 2 * count)
            ends[d] = delays[d];
}

SHARED void iir_run(const struct iir_job *job, int64_t index)
{
    if (job->cascade.count <= 4)
        iir_run_as(job, 4, index);
    else
        iir_run_as(job, SECTIONS_MAX, index);
}
EACH(iir_run, struct iir_job);

/* Walk over a parent's children. On the way up that gives the parent's end from theirs. On the way
 * down, their starts from the parent's, in place of their ends. */
SHARED void iir_walk(const struct iir_job *job, bool is_down, int64_t index)
{
    struct division parent = divide(index, job->lanes);
    int size = 2 * (int)job->cascade.count;
    double delays[DELAYS_MAX], next[DELAYS_MAX], *own = job->parents + index * size;
    for (int d = 0; d < size; d++)
        delays[d] = is_down ? own[d] : 0;
    int64_t first = parent.quotient * IIR_FAN;
    for (int64_t child = first; child < least(first + IIR_FAN, job->node_count); child++) {
        double *node = job->nodes + (child * job->lanes.by + parent.rest) * size;
        for (int d = 0; d < size; d++) {
            double sum = node[d];
            for (int e = 0; e <= (d | 1); e++) /* no section feeds an earlier one */
                sum += job->matrix[d * size + e] * delays[e];
            next[d] = fabs(sum) < 1e-200 ? 0 : sum; /* or silence would end in slow subnormals */
        }
        for (int d = 0; d < size; d++) {
            if (is_down)
                node[d] = delays[d];
            delays[d] = next[d];
        }
    }
    for (int d = 0; !is_down && d < size; d++)
        own[d] = delays[d];
}

SHARED void iir_join(const struct iir_job *job, int64_t index)
{
    iir_walk(job, false, index);
}
EACH(iir_join, struct iir_job);

SHARED void iir_spread(const struct iir_job *job, int64_t index)
{
    iir_walk(job, true, index);
}
EACH(iir_spread, struct iir_job);

#endif
