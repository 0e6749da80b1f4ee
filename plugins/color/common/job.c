#include "color.h"

void color_trace_round(const struct color_job *job, const char *stage, int64_t active,
                       int64_t settled)
{
    struct color_trace *trace = job->trace;
    if (!trace)
        return;
    if (trace->round_count < COLOR_TRACE_ROUNDS) {
        trace->rounds[trace->round_count++] = (struct color_round){stage, active, settled};
        return;
    }
    struct color_round *last = &trace->rounds[COLOR_TRACE_ROUNDS - 1];
    last->stage = "rest";
    last->settled += settled;
}

int color_fail_scratch(const struct color_job *job)
{
    return job->call->host->fail(job->call, MC_ERR_NO_MEMORY,
                                 "%llu bytes of scratch are too few for this graph",
                                 (unsigned long long)job->call->scratch_bytes);
}
